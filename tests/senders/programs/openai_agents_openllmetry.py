# /// script
# dependencies = [
#     "httpx==0.29.0",  # Traceloop imports it without declaring it.
#     "openai-agents==0.30.0",
#     "openai==3.77.0",
#     "traceloop-sdk==0.62.4",
# ]
# ///
import asyncio
import os

from agents import set_trace_processors
from traceloop.sdk import Traceloop

from tests.senders.apps import openai_agents

# The SDK's own processor exports to OpenAI.
set_trace_processors([])
Traceloop.init(api_endpoint=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"], telemetry_enabled=False)
asyncio.run(openai_agents.converse())
