"""Makes a trace of OpenTelemetry spans. The result depends only on the set of spans."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from tracewatch_analytics.ingest.conventions import Names, Vocabulary
from tracewatch_analytics.ingest.values import read_label
from tracewatch_analytics.otlp.attributes import unfold_json
from tracewatch_analytics.traces.trace import Span, Trace, shorten
from tracewatch_analytics.traces.tree import parents_of

TRACE_NAMES: Names = {
    "agent": ("gen_ai.agent.name",),
    "other_agent": (
        "gen_ai.workflow.name",
        "agent.name",
        "ai.telemetry.functionId",
        "langfuse.trace.name",
    ),
    "workflow": ("traceloop.workflow.name",),
    "thread_id": (
        "gen_ai.conversation.id",
        "session.id",
        "langfuse.session.id",
        *(f"traceloop.association.properties.{n}" for n in ("thread_id", "session_id", "chat_id")),
        "traceloop.association.properties.conversation_id",
        *(f"ai.telemetry.metadata.{n}" for n in ("threadId", "thread_id", "conversationId")),
        *(f"ai.telemetry.metadata.{n}" for n in ("sessionId", "session_id", "conversation_id")),
    ),
    "user_id": (
        "user.id",
        "langfuse.user.id",
        "enduser.id",
        "traceloop.association.properties.user_id",
        "ai.telemetry.metadata.userId",
        "ai.telemetry.metadata.user_id",
    ),
    "release": ("service.version", "langfuse.release"),
    "environment": (
        "deployment.environment.name",
        "deployment.environment",
        "langfuse.environment",
    ),
    "input": ("langfuse.trace.input",),
    "output": ("langfuse.trace.output",),
}
_VOCABULARY = Vocabulary(TRACE_NAMES)
_IN_ORDER = attrgetter("started_at", "id")


def assemble(trace_id: str, spans: Iterable[Span], resource: dict[str, Any] | None) -> Trace:
    """`resource` holds the attributes of the service that sent the root; it becomes `metadata`."""
    ordered = sorted(spans, key=_IN_ORDER)
    root = next((span for span in ordered if span.parent_id is None), None)
    trace = Trace(trace_id, "", (root or ordered[0]).started_at, ordered, metadata=resource)
    if root is not None:
        trace.root_span_id = root.id
        trace.status, trace.error = root.status, root.error
        trace.ended_at, trace.duration_ms = root.ended_at, root.duration_ms

    outermost_first = _outermost_first(trace, root)
    facts = _gather_facts(outermost_first, resource)
    trace.name = shorten(read_label(facts.get("agent")) or _other_agent(outermost_first, facts))
    trace.thread_id = read_label(facts.get("thread_id"))
    trace.user_id = read_label(facts.get("user_id"))
    trace.release = read_label(facts.get("release"))
    trace.environment = read_label(facts.get("environment"))
    trace.input = unfold_json(facts.get("input")) or _opening(root, ordered)
    trace.output = unfold_json(facts.get("output")) or _closing(root, ordered)
    return trace


def merge(parts: Sequence[Trace]) -> Trace:
    """One trace of several parts, in their order of arrival. The first copy of a span wins."""
    spans: dict[str, Span] = {}
    for part in parts:
        for span in part.spans:
            spans.setdefault(span.id, span)
    resource: dict[str, Any] = {}
    for part in sorted(parts, key=lambda part: part.root_span_id is None)[::-1]:
        resource |= part.metadata or {}
    return assemble(parts[0].id, spans.values(), resource or None)


def _outermost_first(trace: Trace, root: Span | None) -> list[Span]:
    if root is not None and all(span.parent_id in (None, root.id) for span in trace.spans):
        return [root, *[span for span in trace.spans if span is not root]]
    depths: dict[str | None, int] = {None: 0}
    for span_id, parent in parents_of(trace).items():
        depths[span_id] = depths[parent] + 1
    return sorted(trace.spans, key=lambda span: depths[span.id])


def _gather_facts(spans: Sequence[Span], resource: dict[str, Any] | None) -> dict[str, Any]:
    facts = _VOCABULARY.read(resource) if resource else {}
    for span in reversed(spans):
        if span.attributes and _VOCABULARY.knows_any(span.attributes):
            facts |= _VOCABULARY.read(span.attributes)
    return facts


def _other_agent(spans: Sequence[Span], facts: dict[str, Any]) -> str | None:
    """The name that the outermost span to give one gives, in a convention other than GenAI's."""
    for span in spans:
        if span.attributes and (name := _own_agent_name(span, span.attributes)):
            return name
    return read_label(facts.get("other_agent") or facts.get("workflow"))


def _own_agent_name(span: Span, attributes: dict[str, Any]) -> str | None:
    if name := read_label(_VOCABULARY.read(attributes).get("other_agent")):
        return name
    if attributes.get("traceloop.span.kind") == "agent":
        return read_label(attributes.get("traceloop.entity.name"))
    kind = attributes.get("openinference.span.kind") or attributes.get("langfuse.observation.type")
    return span.name if str(kind).upper() == "AGENT" else None


def _opening(root: Span | None, spans: Sequence[Span]) -> Any:
    """A root such as an HTTP request's holds no text; then the first call that does stands in."""
    if root is not None and root.input is not None:
        return root.input
    return next((s.input for s in spans if s.input is not None and s.type != "tool"), None)


def _closing(root: Span | None, spans: Sequence[Span]) -> Any:
    if root is not None and root.output is not None:
        return root.output
    answers = [span for span in spans if span.output is not None and span.type != "tool"]
    last = max(answers, key=lambda span: span.ended_at or span.started_at, default=None)
    return last and last.output
