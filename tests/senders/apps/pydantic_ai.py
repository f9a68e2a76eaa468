"""The scenario's agents in Pydantic AI, written so that old and new versions run them."""

from functools import wraps

from pydantic_ai import Agent, ModelRetry

from tests.senders import scenario

MODEL = f"openai:{scenario.MODEL}"


def telling_the_model(function):
    """Any exception but `ModelRetry` would end the run."""

    @wraps(function)
    def tool(**arguments):
        try:
            return function(**arguments)
        except RuntimeError as error:
            raise ModelRetry(str(error)) from error

    return tool


billing = Agent(
    MODEL,
    name="billing",
    instructions=scenario.BILLING_PROMPT,
    tools=[telling_the_model(scenario.find_invoice)],
)
support = Agent(
    MODEL,
    name="support",
    instructions=scenario.SUPPORT_PROMPT,
    tools=[scenario.find_order, telling_the_model(scenario.issue_refund)],
)


@support.tool_plain
async def ask_billing(request: str) -> str:
    """Ask the billing agent."""
    return (await billing.run(request)).output


async def answer(turn, **options):
    """Gives the run's output and all the messages so far."""
    if turn.number == scenario.STREAMED:
        async with support.run_stream(turn.user, **options) as result:
            return await result.get_output(), result.all_messages()
    result = await support.run(turn.user, **options)
    return result.output, result.all_messages()
