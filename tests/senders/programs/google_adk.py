# /// script
# dependencies = [
#     "google-adk==2.17.1",
#     "litellm==1.116.0",
#     "opentelemetry-exporter-otlp-proto-http==1.45.2",
# ]
# ///
import asyncio

from google.adk.agents import Agent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.telemetry.setup import maybe_set_otel_providers
from google.adk.tools import FunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from tests.senders import scenario

maybe_set_otel_providers()


def report_error(tool, args, tool_context, error):
    return {"error": str(error)}


def new_agent(name, prompt, tools, **options):
    return Agent(
        name=name,
        model=LiteLlm(model=f"openai/{scenario.MODEL}"),
        instruction=prompt,
        tools=tools,
        on_tool_error_callback=report_error,
        **options,
    )


# The tool takes the agent's name, so here it is `billing` and not `ask_billing`.
billing = AgentTool(new_agent("billing", scenario.BILLING_PROMPT, [scenario.find_invoice]))
shipping = new_agent(
    "shipping",
    scenario.SHIPPING_PROMPT,
    [scenario.reschedule_delivery],
    # The next turn then starts at `support` again.
    disallow_transfer_to_parent=True,
)
cancel = FunctionTool(scenario.cancel_subscription, require_confirmation=True)
support = new_agent(
    "support",
    scenario.SUPPORT_PROMPT,
    [scenario.find_order, scenario.issue_refund, billing, cancel],
    sub_agents=[shipping],
)


def approval(events):
    calls = [call for event in events for call in event.get_function_calls()]
    [asked] = [call for call in calls if call.name == "adk_request_confirmation"]
    answer = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
    return types.Part(function_response=answer)


async def converse():
    runner = InMemoryRunner(support)
    ids = {"user_id": scenario.USER, "session_id": scenario.THREAD}
    await runner.session_service.create_session(app_name=runner.app_name, **ids)
    events = []
    for turn in scenario.turns():
        part = approval(events) if turn.number == scenario.RESUMED else types.Part(text=turn.user)
        mode = StreamingMode.SSE if turn.number == scenario.STREAMED else StreamingMode.NONE
        run = runner.run_async(
            new_message=types.Content(role="user", parts=[part]),
            run_config=RunConfig(streaming_mode=mode, custom_metadata=scenario.METADATA),
            **ids,
        )
        events = [event async for event in run]
        turn.reply = events[-1].content.parts[0].text


asyncio.run(converse())
