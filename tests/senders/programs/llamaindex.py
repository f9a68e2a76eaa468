# /// script
# dependencies = [
#     "llama-index-core==0.14.26",
#     "llama-index-llms-openai==0.9.1",
#     "openai==3.77.0",
#     "openinference-instrumentation-llama-index==4.6.1",
#     "opentelemetry-exporter-otlp-proto-http==1.46.2",
#     "opentelemetry-sdk==1.46.2",
# ]
# ///
import asyncio
import os

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import Memory
from llama_index.llms.openai import OpenAI
from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

from tests.senders import scenario
from tests.senders.apps import otel

otel.export_traces()
LlamaIndexInstrumentor().instrument()
llm = OpenAI(model=scenario.MODEL, api_base=os.environ["OPENAI_BASE_URL"])
billing = FunctionAgent(
    name="billing", system_prompt=scenario.BILLING_PROMPT, llm=llm, tools=[scenario.find_invoice]
)


async def ask_billing(request: str) -> str:
    """Ask the billing agent."""
    return str(await billing.run(request))


support = FunctionAgent(
    name="support",
    system_prompt=scenario.SUPPORT_PROMPT,
    llm=llm,
    tools=[scenario.find_order, scenario.issue_refund, ask_billing],
)


async def converse():
    memory = Memory.from_defaults(session_id=scenario.THREAD)
    for turn in scenario.turns(scenario.BASIC_TURNS, supplied=["agent", "thread"]):
        run = support.run(turn.user, memory=memory)
        if turn.number == scenario.STREAMED:
            async for _ in run.stream_events():
                pass
        turn.reply = str(await run)


asyncio.run(converse())
