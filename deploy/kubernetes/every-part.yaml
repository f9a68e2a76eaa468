apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-part
spec:
  replicas: 2
  # Time for DNS to name a new pod before the old one goes.
  minReadySeconds: 30
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    spec:
      automountServiceAccountToken: false
      # They would add TRACEWATCH_* variables, one of which could be taken for a setting.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tracewatch
          envFrom:
            - configMapRef: { name: tracewatch }
          ports:
            - { name: metrics, containerPort: 9464 }
          lifecycle:
            # It goes on answering until no new request is sent to it.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
