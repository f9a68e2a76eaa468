"""smolagents, through OpenInference."""

from collections.abc import Sequence

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Log, Span

DEFAULT_AGENTS = ("CodeAgent", "ToolCallingAgent")
# Calling this tool is how the agent answers.
FINAL_ANSWER = "final_answer"


def _adapt(span: Span, attributes: Attributes) -> None:
    if span.is_run:
        span.agent = span.name.removesuffix(".run")
        # These are the agent's totals since its memory was last reset, and not this run's.
        span.usage = None
    elif span.tool_name == FINAL_ANSWER:
        span.type, span.tool_name = "span", None
    elif span.type == "tool" and type(span.input) is dict and "kwargs" in span.input:
        span.input = span.input["kwargs"] or span.input.get("args")


def _join(spans: dict[str, Span], logs: Sequence[Log]) -> None:
    for span in spans.values():
        match span.output:
            case [{"tool_calls": [{"function": {"name": name, "arguments": given}}]}] if (
                name == FINAL_ANSWER
            ):
                span.output = unfold_json(given)


SMOLAGENTS = Sender(
    "smolagents",
    scopes=("openinference.instrumentation.smolagents",),
    marks=("smolagents.max_steps",),
    adapt=_adapt,
    join=_join,
    default_agents=DEFAULT_AGENTS,
    remedies=Remedies(
        text="Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS.",
        name='Pass name="NAME" to the agent.',
    ),
)
