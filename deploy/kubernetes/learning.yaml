apiVersion: apps/v1
kind: Deployment
metadata:
  name: tracewatch-learning
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: learning }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: learning }
    spec:
      containers:
        - name: tracewatch
          image: tracewatch
          args: [serve, learning]
          env:
            - name: TRACEWATCH_SERVICE_KEY
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_SERVICE_KEY }
            - name: TRACEWATCH_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_DATABASE_URL }
          ports:
            - { name: grpc, containerPort: 50053 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: "2", memory: 2Gi }
          startupProbe:
            grpc: { port: 50053 }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            grpc: { port: 50053 }
            timeoutSeconds: 5
          livenessProbe:
            grpc: { port: 50053 }
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: tracewatch-learning
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: learning }
  ports:
    - { name: grpc, port: 50053 }
