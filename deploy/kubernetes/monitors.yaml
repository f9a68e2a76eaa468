apiVersion: apps/v1
kind: Deployment
metadata:
  name: tracewatch-monitors
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: monitors }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: monitors }
    spec:
      containers:
        - name: tracewatch
          image: tracewatch
          args: [serve, monitors]
          env:
            - name: TRACEWATCH_SERVICE_KEY
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_SERVICE_KEY }
            - name: TRACEWATCH_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_DATABASE_URL }
            - name: TRACEWATCH_ADMIN_KEY
              valueFrom:
                secretKeyRef: { name: tracewatch, key: TRACEWATCH_ADMIN_KEY }
          ports:
            - { name: grpc, containerPort: 50051 }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "2", memory: 1Gi }
          startupProbe:
            grpc: { port: 50051 }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            grpc: { port: 50051 }
            timeoutSeconds: 5
          livenessProbe:
            grpc: { port: 50051 }
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: tracewatch-monitors
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: monitors }
  ports:
    - { name: grpc, port: 50051 }
