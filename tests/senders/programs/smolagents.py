# /// script
# dependencies = [
#     "openai==3.77.0",
#     "openinference-instrumentation-smolagents==0.1.43",
#     "opentelemetry-exporter-otlp-proto-http==1.46.2",
#     "opentelemetry-sdk==1.46.2",
#     "smolagents[openai]==1.26.0",
# ]
# ///
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import LogLevel, OpenAIModel, ToolCallingAgent, tool

from tests.senders import scenario
from tests.senders.apps import otel

otel.export_traces()
SmolagentsInstrumentor().instrument()


@tool
def find_order(order_id: str, store_id: str) -> dict:
    """Find an order in a store.

    Args:
        order_id: The order.
        store_id: The store.
    """
    return scenario.find_order(order_id, store_id)


@tool
def issue_refund(order_id: str) -> str:
    """Refund an order.

    Args:
        order_id: The order.
    """
    return scenario.issue_refund(order_id)


@tool
def find_invoice(order_id: str) -> str:
    """Find the invoice of an order.

    Args:
        order_id: The order.
    """
    return scenario.find_invoice(order_id)


options = {"model": OpenAIModel(scenario.MODEL), "verbosity_level": LogLevel.OFF}
billing = ToolCallingAgent(
    [find_invoice],
    name="billing",
    description="Knows about invoices.",
    instructions=scenario.BILLING_PROMPT,
    **options,
)
support = ToolCallingAgent(
    [find_order, issue_refund],
    name="support",
    instructions=scenario.SUPPORT_PROMPT,
    managed_agents=[billing],
    **options,
)
for turn in scenario.turns(scenario.BASIC_TURNS, supplied=["agent"]):
    if turn.number == scenario.STREAMED:
        support.stream_outputs = True
        *_, last = support.run(turn.user, reset=False, stream=True)
        turn.reply = str(last.output)
    else:
        turn.reply = str(support.run(turn.user, reset=False))
