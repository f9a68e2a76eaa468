"""Joins the parts of a trace that came in separate requests."""

from collections.abc import Sequence
from typing import Any

import msgspec

from tracewatch_analytics.otlp.assembly import assemble
from tracewatch_analytics.traces.trace import Log, Span, Trace

_FILLED_IN = ("input", "output", "model", "provider", "agent", "workflow", "metadata")


def merge(parts: Sequence[Trace]) -> Trace:
    """Takes the parts in their order of arrival, and changes none of them."""
    spans: dict[str, Span] = {}
    logs: dict[str, Log] = {}
    for part in parts:
        for span in part.spans:
            add_span(spans, span)
        for log in part.logs:
            logs.setdefault(log.id, log)
    resource: dict[str, Any] = {}
    for part in sorted(parts, key=lambda part: (part.root_span_id is None, not part.spans))[::-1]:
        resource |= part.metadata or {}
    in_order = sorted(logs.values(), key=lambda log: log.time)
    return assemble(parts[0].id, spans.values(), resource or None, in_order)


def add_span(spans: dict[str, Span], span: Span) -> None:
    if (stored := spans.setdefault(span.id, span)) is not span:
        spans[span.id] = complete(stored, span)


def complete(stored: Span, again: Span) -> Span:
    """The first copy stands, unless the second ends later. Either gets what only the other has."""
    if again == stored:
        return stored
    is_later = again.ended_at is not None and again.ended_at > (
        stored.ended_at or stored.started_at
    )
    base, other = (again, stored) if is_later else (stored, again)
    span = msgspec.structs.replace(base)
    for name in _FILLED_IN:
        if getattr(span, name) is None:
            setattr(span, name, getattr(other, name))
    if span.type == "span":
        span.type, span.tool_name = other.type, other.tool_name
    # The count of a streamed answer only grows.
    if other.usage and (
        span.usage is None or _written(other) > _written(span) or not _written(span)
    ):
        span.usage = other.usage
    if other.status == "ERROR" and (span.status == "ERROR" or not is_later):
        span.status, span.error = "ERROR", span.error or other.error
    if other.attributes:
        span.attributes = other.attributes | (span.attributes or {})
    return span


def _written(span: Span) -> int:
    return (span.usage and span.usage.output_tokens) or 0
