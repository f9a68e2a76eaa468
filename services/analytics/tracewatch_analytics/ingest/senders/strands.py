"""Strands Agents. Its messages are span events, which `events.py` reads."""

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.traces.trace import Span


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    """It names itself as the provider of every model."""
    return {"provider": None}


def _adapt(span: Span, attributes: Attributes) -> None:
    if type(prompt := attributes.get("system_prompt")) is str:
        attributes.setdefault("gen_ai.system_instructions", prompt)
    if span.is_run:
        # These are the agent's totals since it was made, and not this run's.
        span.usage = None
    if attributes.get("gen_ai.tool.status", attributes.get("tool.status")) == "error":
        span.status = "ERROR"
    match span.output:
        case [*_, {"finish_reason": "interrupt"}]:
            span.is_paused, span.output = True, None


STRANDS = Sender(
    "Strands Agents",
    scopes=("strands",),
    marks=("gen_ai.event.start_time",),
    find_facts=_find_facts,
    adapt=_adapt,
    default_agents=("Strands Agents", "Strands Agent"),
    remedies=Remedies(
        text=(
            "Strands puts messages in span events: keep them in any collector on the way, and take "
            "gen_ai_unredacted_attributes out of OTEL_SEMCONV_STABILITY_OPT_IN."
        ),
        name='Pass name="NAME" to the Agent.',
    ),
)
