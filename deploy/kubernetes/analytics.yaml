apiVersion: apps/v1
kind: Deployment
metadata:
  name: tracewatch-analytics
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: analytics }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: analytics }
    spec:
      containers:
        - name: tracewatch
          image: tracewatch
          args: [serve, analytics]
          env:
            - name: TRACEWATCH_SERVICE_KEY
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_SERVICE_KEY }
            - name: TRACEWATCH_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_DATABASE_URL }
            - name: TRACEWATCH_CLICKHOUSE_URL
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_CLICKHOUSE_URL }
          ports:
            - { name: grpc, containerPort: 50052 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          startupProbe:
            grpc: { port: 50052 }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            grpc: { port: 50052 }
            timeoutSeconds: 5
          livenessProbe:
            grpc: { port: 50052 }
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: tracewatch-analytics
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: analytics }
  ports:
    - { name: grpc, port: 50052 }
