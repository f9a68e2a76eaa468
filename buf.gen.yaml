# gRPC clients, from local plugins. Remove the language that you do not need.
version: v2
clean: true
inputs:
  - directory: protos
plugins:
  # Python: needs grpcio-tools.
  - local: [python, examples/python/buf_plugin.py]
    strategy: all
    out: examples/python/gen
  # TypeScript: run `npm ci` in examples/typescript first.
  - local: examples/typescript/node_modules/.bin/protoc-gen-es
    opt: target=ts
    include_imports: true
    strategy: all
    out: examples/typescript/gen
