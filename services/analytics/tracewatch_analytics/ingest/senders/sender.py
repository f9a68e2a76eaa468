"""How one framework or instrumentor departs from the common conventions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracewatch_analytics.ingest.vocabulary import Names
from tracewatch_analytics.traces.trace import Log, Span

Attributes = dict[str, Any]


class Remedies(NamedTuple):
    """What to tell someone whose traces lack text, usage or an agent's name."""

    text: str = (
        "Turn on the instrumentor's capture of content, or set gen_ai.input.messages and "
        "gen_ai.output.messages on the spans of model calls."
    )
    usage: str = (
        "Instrument the model's client too, and ask for the usage of streamed calls: with OpenAI's "
        'API, stream_options={"include_usage": True}.'
    )
    name: str = (
        "Set OTEL_RESOURCE_ATTRIBUTES=gen_ai.agent.name=NAME, or gen_ai.agent.name on the span "
        "around each run."
    )


@dataclass(frozen=True, eq=False)
class Sender:
    name: str
    # A span is this sender's if its scope starts with one of these, or it has one of the marks: an
    # attribute, or the first word of its name with the dot after it.
    scopes: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    # Its own names for the facts of `conventions.SPAN_NAMES` and `calls.CALL_NAMES`.
    names: Names = field(default_factory=dict)
    # Facts that take more than a name to find. They win over those that are found by name.
    find_facts: Callable[[Span, Attributes], Attributes] | None = None
    # Runs last, on the span as the facts have made it.
    adapt: Callable[[Span, Attributes], None] | None = None
    # The events among its logs that are worth keeping, besides those of the GenAI conventions.
    log_names: tuple[str, ...] = ()
    # Reads what takes several spans, given by id in the order they began, or the logs.
    join: Callable[[dict[str, Span], Sequence[Log]], None] | None = None
    # The names that it gives an agent whose author gave none.
    default_agents: tuple[str, ...] = ()
    remedies: Remedies = field(default_factory=Remedies)
