version: v2
modules:
  - path: protos
    lint:
      use:
        - STANDARD
        - COMMENT_ENUM
        - COMMENT_ENUM_VALUE
        - COMMENT_FIELD
        - COMMENT_MESSAGE
        - COMMENT_ONEOF
        - COMMENT_RPC
        - COMMENT_SERVICE
    breaking:
      use:
        - FILE
      # No API key can call the feed, so it changes with the services that read it.
      ignore:
        - protos/tracewatch/traces/v1/feed.proto
  # Google's HTTP annotations, put here when the project is installed (see hatch_build.py).
  - path: build/protos
    lint:
      ignore:
        - build/protos
