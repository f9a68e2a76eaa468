# /// script
# dependencies = [
#     "openai-agents==0.30.0",
#     "openai==3.77.0",
#     "opentelemetry-exporter-otlp-proto-http==1.46.2",
#     "opentelemetry-instrumentation-openai-agents-v2==0.1.0",
#     "opentelemetry-sdk==1.46.2",
# ]
# ///
import asyncio

from agents import set_trace_processors
from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from tests.senders.apps import openai_agents, otel

# The SDK's own processor exports to OpenAI.
set_trace_processors([])
otel.export_traces()
OpenAIAgentsInstrumentor().instrument()
asyncio.run(openai_agents.converse())
