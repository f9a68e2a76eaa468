# From the checkout's root: docker build -f deploy/Dockerfile -t tracewatch .
FROM python:3.11-slim AS base
ENV PATH=/opt/tracewatch/venv/bin:$PATH \
    HF_HOME=/opt/tracewatch/model \
    TRACEWATCH_MODEL_CACHE_DIR=/opt/tracewatch/model-cache

FROM base AS build
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /src
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/tracewatch/venv \
    uv sync --locked --no-dev --no-editable --no-cache --compile-bytecode
# The judge's model is part of the image, so a container downloads nothing and writes nothing.
RUN python -c "import pathlib, tracewatch_learning.judging as judging; \
judging.load_encoder(cache=pathlib.Path('$TRACEWATCH_MODEL_CACHE_DIR'))" \
    && chmod -R a+rX /opt/tracewatch

FROM base
RUN useradd --uid 10001 --no-log-init tracewatch && install -d -o tracewatch -m 700 /data
COPY --from=build /opt/tracewatch /opt/tracewatch
ENV HF_HUB_OFFLINE=1 \
    TRACEWATCH_DATA_DIR=/data \
    TRACEWATCH_HOST=0.0.0.0 \
    TRACEWATCH_PORT=8080 \
    TRACEWATCH_GRPC_PORT=50051 \
    TRACEWATCH_LOG_FORMAT=json
USER 10001
EXPOSE 8080 50051 50052 50053
ENTRYPOINT ["tracewatch"]
CMD ["up"]
