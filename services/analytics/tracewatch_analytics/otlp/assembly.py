"""Makes a trace of OpenTelemetry spans. The result depends only on the set of spans."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from tracewatch_analytics.ingest.senders import metadata
from tracewatch_analytics.ingest.senders.table import only_sets_up
from tracewatch_analytics.ingest.values import read_label, unfold_json
from tracewatch_analytics.ingest.vocabulary import Names, Vocabulary
from tracewatch_analytics.otlp.naming import name_agent
from tracewatch_analytics.traces.trace import DOCUMENT_VERSION, Log, Span, Trace, shorten
from tracewatch_analytics.traces.tree import outermost_first

TRACE_NAMES: Names = {
    "thread_id": (
        *("gen_ai.conversation.id", "session.id", "langfuse.session.id"),
        *("gcp.vertex.agent.session_id", "mlflow.trace.session"),
        *(prefix + key for prefix in metadata.PREFIXES for key in metadata.THREAD_KEYS),
    ),
    "user_id": (
        *("user.id", "langfuse.user.id", "enduser.id", "gen_ai.user.id", "mlflow.trace.user"),
        *(prefix + key for prefix in metadata.PREFIXES for key in metadata.USER_KEYS),
    ),
    "metadata": metadata.OBJECTS,
    "release": ("service.version", "langfuse.release"),
    "environment": (
        *("deployment.environment.name", "deployment.environment", "langfuse.environment"),
    ),
    "input": ("langfuse.trace.input",),
    "output": ("langfuse.trace.output",),
}
_VOCABULARY = Vocabulary(TRACE_NAMES)
_IN_ORDER = attrgetter("started_at", "id")


def assemble(
    trace_id: str, spans: Iterable[Span], resource: dict[str, Any] | None, logs: Sequence[Log] = ()
) -> Trace:
    """`resource` holds the attributes of the service that sent the root; it becomes `metadata`."""
    ordered = sorted(spans, key=_IN_ORDER)
    root = _find_root(ordered)
    started_at = (root or ordered[0]).started_at if ordered else logs[0].time
    trace = Trace(trace_id, "", started_at, ordered, metadata=resource, version=DOCUMENT_VERSION)
    trace.logs = list(logs)
    if root is not None:
        trace.root_span_id = root.id
        trace.status, trace.error = root.status, root.error
        trace.ended_at, trace.duration_ms = root.ended_at, root.duration_ms

    nested = outermost_first(trace)
    facts = _gather_facts(nested, resource)
    trace.name = "" if only_sets_up(nested) else shorten(name_agent(nested, resource or {}))
    trace.thread_id = _label(facts, "thread_id", metadata.THREAD_KEYS)
    trace.user_id = _label(facts, "user_id", metadata.USER_KEYS)
    trace.release = read_label(facts.get("release"))
    trace.environment = read_label(facts.get("environment"))
    trace.input = unfold_json(facts.get("input")) or _opening(root, ordered)
    trace.output = unfold_json(facts.get("output")) or _closing(root, ordered)
    return trace


def _find_root(ordered: Sequence[Span]) -> Span | None:
    """The span without a parent, or else one whose parent is in a service that sends nothing here.

    If something had begun before that span, it was called by a run that has yet to end.
    """
    root = next((s for s in ordered if s.parent_id is None and not s.is_from_logs), None)
    if root is not None or not any(span.has_remote_parent for span in ordered):
        return root
    ids = {span.id for span in ordered}
    orphans = [span for span in ordered if span.parent_id not in ids and not span.is_from_logs]
    first = [span for span in orphans if span.started_at == orphans[0].started_at]
    return next((span for span in first if span.has_remote_parent), None)


def _gather_facts(spans: Sequence[Span], resource: dict[str, Any] | None) -> dict[str, Any]:
    facts = _VOCABULARY.read(resource) if resource else {}
    for span in reversed(spans):
        if span.attributes and _VOCABULARY.knows_any(span.attributes):
            facts |= _VOCABULARY.read(span.attributes)
    return facts


def _label(facts: dict[str, Any], fact: str, keys: Sequence[str]) -> str | None:
    if fact in facts:
        return read_label(metadata.unquoted(facts[fact]))
    entries = unfold_json(facts.get("metadata"))
    found = (read_label(entries.get(key)) for key in keys) if type(entries) is dict else ()
    return next(filter(None, found), None)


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
