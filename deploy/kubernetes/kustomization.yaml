# Bring PostgreSQL, ClickHouse and the Secret named `tracewatch`: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [gateway.yaml, monitors.yaml, analytics.yaml, learning.yaml]

images:
  - name: tracewatch
    newName: tracewatch # Where you pushed it.
    newTag: 0.1.0

configMapGenerator:
  - name: tracewatch
    literals:
      # These Services are headless, so a caller sees every pod and balances over them itself.
      - TRACEWATCH_MONITORS_ADDRESS=tracewatch-monitors:50051
      - TRACEWATCH_ANALYTICS_ADDRESS=tracewatch-analytics:50052
      - TRACEWATCH_LEARNING_ADDRESS=tracewatch-learning:50053
      - TRACEWATCH_METRICS_PORT=9464

patches:
  - path: every-part.yaml
    target: { kind: Deployment }
