# /// script
# dependencies = [
#     "langchain-core==1.9.8",
#     "langchain-openai==1.8.11",
#     "langchain==1.7.1",
#     "langgraph==1.3.6",
#     "langsmith[otel]==0.18.5",
#     "openai==3.77.0",
#     "opentelemetry-exporter-otlp-proto-http==1.46.2",
#     "opentelemetry-sdk==1.46.2",
# ]
# ///
import os

from langchain_core.tracers.langchain import wait_for_all_tracers

from tests.senders.apps import langgraph

os.environ["LANGSMITH_TRACING"] = "true"
os.environ["LANGSMITH_TRACING_MODE"] = "otel"
# Whatever else the client asks of LangSmith stays on this machine.
os.environ["LANGSMITH_ENDPOINT"] = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]
langgraph.converse()
wait_for_all_tracers()
