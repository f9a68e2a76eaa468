# /// script
# dependencies = [
#     "livekit-agents==1.8.10",
#     "livekit-plugins-openai==1.8.9",
#     "openai==3.77.0",
# ]
# ///
import asyncio
from functools import wraps

from livekit.agents import Agent, AgentSession, ToolError, function_tool
from livekit.agents.telemetry import set_tracer_provider
from livekit.plugins import openai
from opentelemetry import trace

from tests.senders import scenario
from tests.senders.apps import otel

otel.export_traces()
ids = {"session.id": scenario.THREAD, "user.id": scenario.USER}
set_tracer_provider(trace.get_tracer_provider(), metadata={**ids, **scenario.METADATA})


def as_tool(function):
    @wraps(function)
    async def run(*arguments, **named):
        try:
            return function(*arguments, **named)
        except RuntimeError as error:
            raise ToolError(str(error)) from error

    return function_tool(run)


class Shipping(Agent):
    def __init__(self, chat_ctx):
        tools = [as_tool(scenario.reschedule_delivery)]
        super().__init__(instructions=scenario.SHIPPING_PROMPT, tools=tools, chat_ctx=chat_ctx)

    async def on_enter(self):
        await self.session.generate_reply()


class Support(Agent):
    def __init__(self):
        tools = [as_tool(scenario.find_order), as_tool(scenario.issue_refund)]
        super().__init__(instructions=scenario.SUPPORT_PROMPT, tools=tools)

    @function_tool
    async def transfer_to_shipping(self):
        """Transfer the customer to the shipping agent."""
        return Shipping(self.chat_ctx.copy(exclude_instructions=True))


async def converse():
    # The default detectors of speech load models, and one of them calls LiveKit's cloud.
    text_only = {"vad": None, "turn_handling": {"turn_detection": "manual"}}
    async with AgentSession(llm=openai.LLM(model=scenario.MODEL), **text_only) as session:
        await session.start(Support())
        numbers = [scenario.ORDER, scenario.REFUND, scenario.STREAMED, scenario.HANDOFF]
        for turn in scenario.turns(numbers):
            result = await session.run(user_input=turn.user)
            messages = [event.item for event in result.events if event.type == "message"]
            turn.reply = messages[-1].text_content


asyncio.run(converse())
