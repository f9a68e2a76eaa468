apiVersion: apps/v1
kind: Deployment
metadata:
  name: tracewatch-gateway
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: gateway }
    spec:
      containers:
        - name: tracewatch
          image: tracewatch
          args: [serve, gateway]
          ports:
            - { name: http, containerPort: 8080 }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "2", memory: 2Gi }
          startupProbe:
            httpGet: { path: /healthz, port: 8080 }
            periodSeconds: 2
            failureThreshold: 90
          # Not /readyz, which would stop ingest whenever monitors or learning is down.
          readinessProbe:
            httpGet: { path: /healthz, port: 8080 }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: tracewatch-gateway
spec:
  selector: { app.kubernetes.io/name: tracewatch, app.kubernetes.io/component: gateway }
  ports:
    - { name: http, port: 8080 }
