# /// script
# dependencies = [
#     "openai==3.77.0",
#     "strands-agents[openai,otel]==1.72.0",
# ]
# ///
import asyncio

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import Swarm
from strands.telemetry import StrandsTelemetry
from strands.types.tools import ToolContext

from tests.senders import scenario

StrandsTelemetry().setup_otlp_exporter()
ATTRIBUTES = {"session.id": scenario.THREAD, "user.id": scenario.USER, **scenario.METADATA}


def new_agent(name, prompt, tools, **options):
    model = OpenAIModel(model_id=scenario.MODEL)
    return Agent(
        model, name=name, system_prompt=prompt, tools=tools, callback_handler=None, **options
    )


@tool(context=True)
def cancel_subscription(reason: str, tool_context: ToolContext) -> str:
    """Cancel the customer's subscription."""
    approval = tool_context.interrupt("approval", reason={"reason": reason})
    return scenario.cancel_subscription(reason) if approval == "yes" else "refused"


billing = new_agent("billing", scenario.BILLING_PROMPT, [tool(scenario.find_invoice)])
support = new_agent(
    "support",
    scenario.SUPPORT_PROMPT,
    [
        tool(scenario.find_order),
        tool(scenario.issue_refund),
        billing.as_tool(name="ask_billing"),
        cancel_subscription,
    ],
    trace_attributes=ATTRIBUTES,
)


def hand_off(said):
    """A handoff needs a swarm, which takes over its agents, so it gets a copy of `support`."""
    first = new_agent("support", scenario.SUPPORT_PROMPT, [], messages=list(support.messages))
    shipping = new_agent("shipping", scenario.SHIPPING_PROMPT, [tool(scenario.reschedule_delivery)])
    swarm = Swarm([first, shipping], trace_attributes=ATTRIBUTES)
    return swarm(said).results["shipping"].result


async def stream(said):
    return [event async for event in support.stream_async(said)][-1]["result"]


result = None
for turn in scenario.turns():
    match turn.number:
        case scenario.STREAMED:
            result = asyncio.run(stream(turn.user))
        case scenario.HANDOFF:
            result = hand_off(turn.user)
        case scenario.RESUMED:
            approval = {"interruptId": result.interrupts[0].id, "response": "yes"}
            result = support([{"interruptResponse": approval}])
        case _:
            result = support(turn.user)
    if not result.interrupts:
        turn.reply = str(result).strip()
