# /// script
# dependencies = [
#     "langchain-core==1.9.8",
#     "langchain-openai==1.8.11",
#     "langchain==1.7.1",
#     "langgraph==1.3.6",
#     "openai==3.77.0",
#     "openinference-instrumentation-langchain==0.1.90",
#     "openinference-instrumentation-openai==0.1.81",
#     "opentelemetry-exporter-otlp-proto-http==1.46.2",
#     "opentelemetry-sdk==1.46.2",
# ]
# ///
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

from tests.senders.apps import langgraph, otel

otel.export_traces()
LangChainInstrumentor().instrument()
OpenAIInstrumentor().instrument()
langgraph.converse()
