"""Reads one OpenTelemetry span, in whichever convention it is written."""

from datetime import UTC, datetime
from typing import Any

from opentelemetry.proto.trace.v1 import trace_pb2

from tracewatch_analytics.ingest.senders.reading import DROPPED_ATTRIBUTES, interpret
from tracewatch_analytics.ingest.times import LATEST_SECOND
from tracewatch_analytics.ingest.values import read_label
from tracewatch_analytics.otlp.attributes import read_attributes
from tracewatch_analytics.traces.trace import Span

_FAILED = trace_pb2.Status.STATUS_CODE_ERROR
_REMOTE = trace_pb2.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_NO_PARENT = ("", "0" * 16)
_LATEST_NANOSECOND = LATEST_SECOND * 10**9


def read_span(sent: trace_pb2.Span, scope: str | None, default_start: datetime) -> Span:
    attributes = read_attributes(sent.attributes)
    name = read_label(sent.name) or "unknown"
    span = Span(sent.span_id.hex(), name, "span", "OK", default_start, scope=scope)
    span.attributes = attributes
    parent_id = sent.parent_span_id.hex()
    # Langfuse exports only its own spans, and marks the outermost.
    if parent_id not in _NO_PARENT and not attributes.get("langfuse.internal.is_app_root"):
        span.parent_id = parent_id
        span.has_remote_parent = sent.flags & _REMOTE != 0
    if sent.dropped_attributes_count:
        attributes[DROPPED_ATTRIBUTES] = sent.dropped_attributes_count
    start, end = sent.start_time_unix_nano, sent.end_time_unix_nano
    span.started_at, span.ended_at = read_time(start) or default_start, read_time(end)
    if span.ended_at and 0 < start <= end:
        span.duration_ms = (end - start) / 1e6
    _read_outcome(span, sent, attributes)
    interpret(span)
    return span


def read_time(nanoseconds: int) -> datetime | None:
    if 0 < nanoseconds < _LATEST_NANOSECOND:
        return datetime.fromtimestamp(nanoseconds // 1000 / 1e6, UTC)
    return None


def _read_outcome(span: Span, sent: trace_pb2.Span, attributes: dict[str, Any]) -> None:
    events = [_read_event(event) for event in sent.events] if sent.events else None
    if events:
        span.metadata = {"events": events}
    if sent.status.code == _FAILED:
        raised = [event["attributes"] for event in events or () if event["name"] == "exception"]
        span.status = "ERROR"
        span.error = (
            sent.status.message
            or attributes.get("langfuse.observation.status_message")
            or (
                raised and (raised[-1].get("exception.message") or raised[-1].get("exception.type"))
            )
            or attributes.get("error.type")
        )


def _read_event(event: trace_pb2.Span.Event) -> dict[str, Any]:
    return {"name": event.name, "attributes": read_attributes(event.attributes)}
