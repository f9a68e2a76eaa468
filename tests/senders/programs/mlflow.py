# /// script
# dependencies = [
#     "langchain-core==1.9.8",
#     "langchain-openai==1.8.11",
#     "langchain==1.7.1",
#     "langgraph==1.3.6",
#     "mlflow==3.19.0",
#     "openai==3.77.0",
#     "opentelemetry-exporter-otlp-proto-http==1.46.2",
#     "opentelemetry-sdk==1.46.2",
# ]
# ///
import os

import mlflow

from tests.senders import scenario
from tests.senders.apps import langgraph

# MLflow's default is gRPC.
os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
mlflow.langchain.autolog()
with mlflow.tracing.context(user=scenario.USER):
    langgraph.converse()
