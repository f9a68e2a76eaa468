"""Which agent an OpenTelemetry trace belongs to."""

from collections.abc import Iterator, Sequence
from typing import Any

from tracewatch_analytics.ingest.senders.table import DEFAULT_AGENTS
from tracewatch_analytics.ingest.values import read_label
from tracewatch_analytics.traces.trace import Span

AGENT = "gen_ai.agent.name"
OTHER_NAMES = ("gen_ai.workflow.name", "agent.name", "ai.telemetry.functionId")
WORKFLOW = "traceloop.workflow.name"


def name_agent(outermost_first: Sequence[Span], resource: dict[str, Any]) -> str | None:
    """An agent that runs inside a tool names the trace only if nothing else calls a model."""
    # The usual case, which needs no search: the root is the only span to name an agent.
    named = [span for span in outermost_first if span.agent]
    if len(named) == 1 and named[0].parent_id is None and AGENT not in resource:
        return named[0].agent
    inside_tools: set[str | None] = set()
    outer = []
    for span in outermost_first:
        is_inside = span.parent_id in inside_tools
        if is_inside or span.type == "tool":
            inside_tools.add(span.id)
        if not is_inside:
            outer.append(span)
    default = next((name for name in _names(outer, resource) if name in DEFAULT_AGENTS), None)
    calls = [span for span in outer if span.type == "generation"]
    if default is not None and _is_supervised(outer, calls):
        outer = [span for span in outer if not span.agent]
    own = (name for name in _names(outer, resource) if name and name not in DEFAULT_AGENTS)
    inner = () if calls else _names(outermost_first, resource)
    return next(own, default) or next(filter(None, inner), None)


def _names(spans: Sequence[Span], resource: dict[str, Any]) -> Iterator[str | None]:
    yield from (span.agent for span in spans if span.attributes and AGENT in span.attributes)
    yield read_label(resource.get(AGENT))
    for span in spans:
        yield span.agent
        yield span.workflow
    yield from (read_label(resource.get(key)) for key in OTHER_NAMES)
    yield from (read_label(span.attributes.get(WORKFLOW)) for span in spans if span.attributes)


def _is_supervised(spans: Sequence[Span], calls: Sequence[Span]) -> bool:
    """Whether a model is called before any named agent has begun.

    The trace is then the unnamed graph's, whichever of its agents it goes on to run.
    """
    if not calls:
        return False
    first = min(call.started_at for call in calls)
    return not any(span.agent and span.started_at <= first for span in spans)
