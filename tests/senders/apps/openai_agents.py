"""The scenario in the OpenAI Agents SDK, for each instrumentation to trace."""

from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool

from tests.senders import scenario

billing = Agent(
    name="billing",
    instructions=scenario.BILLING_PROMPT,
    model=scenario.MODEL,
    tools=[function_tool(scenario.find_invoice)],
)
shipping = Agent(
    name="shipping",
    instructions=scenario.SHIPPING_PROMPT,
    model=scenario.MODEL,
    tools=[function_tool(scenario.reschedule_delivery)],
)
support = Agent(
    name="support",
    instructions=scenario.SUPPORT_PROMPT,
    model=scenario.MODEL,
    tools=[
        function_tool(scenario.find_order),
        function_tool(scenario.issue_refund),
        billing.as_tool("ask_billing", "Ask the billing agent."),
        function_tool(scenario.cancel_subscription, needs_approval=True),
    ],
    handoffs=[shipping],
)


async def converse():
    metadata = {"user_id": scenario.USER, **scenario.METADATA}
    options = {
        "session": SQLiteSession(scenario.THREAD),
        "run_config": RunConfig(group_id=scenario.THREAD, trace_metadata=metadata),
    }
    result = None
    for turn in scenario.turns():
        match turn.number:
            case scenario.STREAMED:
                result = Runner.run_streamed(support, turn.user, **options)
                async for _ in result.stream_events():
                    pass
            case scenario.RESUMED:
                state = result.to_state()
                state.approve(result.interruptions[0])
                result = await Runner.run(support, state, **options)
            case _:
                result = await Runner.run(support, turn.user, **options)
        turn.reply = result.final_output
