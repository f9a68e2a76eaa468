# /// script
# dependencies = [
#     "openai==1.98.0",
#     "opentelemetry-exporter-otlp-proto-http==1.36.0",
#     "opentelemetry-sdk==1.36.0",
#     "pydantic-ai-slim[openai]==0.4.11",
# ]
# ///
import asyncio

from pydantic_ai import Agent

from tests.senders import scenario
from tests.senders.apps import otel
from tests.senders.apps.pydantic_ai import answer

otel.export_traces()
Agent.instrument_all()


async def converse():
    history = []
    for turn in scenario.turns(scenario.BASIC_TURNS, supplied=["agent"]):
        turn.reply, history = await answer(turn, message_history=history)


asyncio.run(converse())
