# /// script
# dependencies = [
#     "langchain-core==1.9.8",
#     "langchain-openai==1.8.11",
#     "langchain==1.7.1",
#     "langgraph==1.3.6",
#     "openai==3.77.0",
#     "traceloop-sdk==0.62.4",
# ]
# ///
import os

from traceloop.sdk import Traceloop

from tests.senders.apps import langgraph

Traceloop.init(api_endpoint=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"], telemetry_enabled=False)
langgraph.converse()
