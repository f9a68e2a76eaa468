# /// script
# dependencies = [
#     "openai==3.77.0",
#     "opentelemetry-exporter-otlp-proto-http==1.45.2",
#     "opentelemetry-sdk==1.45.2",
#     "semantic-kernel==1.45.0",
# ]
# ///
import asyncio
import logging

from opentelemetry.sdk._logs import LoggingHandler
from semantic_kernel.agents import ChatCompletionAgent, ChatHistoryAgentThread
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import KernelPlugin, kernel_function

from tests.senders import scenario
from tests.senders.apps import otel

otel.export_traces()
otel.export_logs()
# Semantic Kernel writes a model's messages with Python's logging.
logger = logging.getLogger("semantic_kernel")
logger.addHandler(LoggingHandler())
logger.setLevel(logging.INFO)


def new_agent(name, prompt, functions, agents=()):
    shop = KernelPlugin(name="shop", functions=[kernel_function(each) for each in functions])
    service = OpenAIChatCompletion(ai_model_id=scenario.MODEL)
    return ChatCompletionAgent(
        service=service, name=name, instructions=prompt, plugins=[shop, *agents]
    )


billing = new_agent("billing", scenario.BILLING_PROMPT, [scenario.find_invoice])
support = new_agent(
    "support", scenario.SUPPORT_PROMPT, [scenario.find_order, scenario.issue_refund], [billing]
)


async def converse():
    thread = ChatHistoryAgentThread(thread_id=scenario.THREAD)
    for turn in scenario.turns(scenario.BASIC_TURNS, supplied=["agent", "thread"]):
        if turn.number == scenario.STREAMED:
            chunks = support.invoke_stream(turn.user, thread=thread)
            turn.reply = "".join([str(chunk) async for chunk in chunks])
        else:
            turn.reply = str(await support.get_response(turn.user, thread=thread))


asyncio.run(converse())
