"""Reads native trace JSON. Only what leaves a trace without a name or a shape is refused."""

import hashlib
import json
import uuid
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from tracewatch_analytics.ingest.calls import read_call
from tracewatch_analytics.ingest.senders.outcomes import settle_outcome
from tracewatch_analytics.ingest.senders.reading import interpret
from tracewatch_analytics.ingest.statuses import read_status
from tracewatch_analytics.ingest.times import read_time
from tracewatch_analytics.ingest.values import (
    TOO_DEEP,
    read_content,
    read_label,
    read_number,
)
from tracewatch_analytics.traces.trace import (
    DOCUMENT_VERSION,
    MAX_LABEL_CHARACTERS,
    MAX_SPANS,
    Span,
    SpanType,
    Status,
    Trace,
    shorten,
)
from tracewatch_common.errors import InvalidInput

Record = dict[str, Any]

# Python refuses to convert an integer of more than 4,300 digits.
MAX_INTEGER_DIGITS = 4000
SPAN_TYPES: dict[str, SpanType] = {"generation": "generation", "tool": "tool"}
# Spans from these products come as native ones when they are imported, to keep their ids.
EXPORTED_KINDS = frozenset(["langfuse.observation.type", "langsmith.span.kind"])


class _Timing(NamedTuple):
    started_at: datetime
    ended_at: datetime | None
    duration_ms: float | None


def parse_json(text: bytes, what: str) -> Any:
    """NaN and the infinities, which strict JSON lacks, become strings."""
    try:
        return json.loads(text, parse_constant=str, parse_int=_parse_integer, strict=False)
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        raise InvalidInput(TOO_DEEP) from None


def read_trace(sent: Any, received_at: datetime) -> Trace:
    record = _require_object(sent, "trace")
    trace_id = _read_key(record, "id") or str(uuid.uuid4())
    name = _read_key(record, "name")
    if name is None:
        raise InvalidInput("trace.name is required: it names the agent")
    timing = _read_timing(record, received_at)
    status, error = _read_outcome(record)
    trace = Trace(
        id=trace_id,
        name=name,
        status=status,
        error=error,
        started_at=timing.started_at,
        ended_at=timing.ended_at,
        duration_ms=timing.duration_ms,
        input=read_content(record.get("input")),
        output=read_content(record.get("output")),
        thread_id=read_label(record.get("thread_id")),
        user_id=read_label(record.get("user_id")),
        release=read_label(record.get("release")),
        environment=read_label(record.get("environment")),
        metadata=read_content(record.get("metadata")),
        spans=_read_spans(record.get("spans"), trace_id, timing.started_at),
        version=DOCUMENT_VERSION,
    )
    settle_outcome(trace)
    return trace


def _read_spans(sent: Any, trace_id: str, trace_start: datetime) -> list[Span]:
    if sent is None:
        return []
    if not isinstance(sent, list):
        raise InvalidInput("trace.spans must be an array")
    if len(sent) > MAX_SPANS:
        raise InvalidInput(f"A trace may hold at most {MAX_SPANS:,} spans")
    spans: dict[str, Span] = {}
    for index, item in enumerate(sent):
        span = _read_span(item, index, trace_id, trace_start)
        if spans.setdefault(span.id, span) is not span:
            raise InvalidInput(f"trace.spans[{index}] repeats the span id {span.id[:100]}")
    return list(spans.values())


def _read_span(sent: Any, index: int, trace_id: str, trace_start: datetime) -> Span:
    record = _require_object(sent, f"trace.spans[{index}]")
    name = read_label(record.get("name"))
    if name is None:
        raise InvalidInput(f"trace.spans[{index}].name is required")
    kind = SPAN_TYPES.get(_word(record.get("type")), "span")
    attributes = _object_or_none(read_content(record.get("attributes")))
    timing = _read_timing(record, trace_start)
    status, error = _read_outcome(record)
    span = Span(
        id=read_label(record.get("id")) or _derive_span_id(trace_id, index),
        parent_id=read_label(record.get("parent_id")),
        name=name,
        type=kind,
        status=status,
        error=error,
        started_at=timing.started_at,
        ended_at=timing.ended_at,
        duration_ms=timing.duration_ms,
        input=read_content(record.get("input")),
        output=read_content(record.get("output")),
        model=read_label(record.get("model")),
        provider=read_label(record.get("provider")),
        tool_name=(read_label(record.get("tool_name")) or name) if kind == "tool" else None,
        attributes=attributes,
        metadata=read_content(record.get("metadata")),
        is_run=_word(record.get("type")) == "agent",
    )
    named = read_label(attributes.get("gen_ai.agent.name")) if attributes else None
    span.agent = shorten(named or (name if span.is_run else None)) or None
    if attributes and not EXPORTED_KINDS.isdisjoint(attributes):
        _read_as_exported(span, attributes)
    read_call(span, _object_or_none(record.get("usage")))
    settle_outcome(span)
    return span


def _read_as_exported(span: Span, attributes: Record) -> None:
    """Reads it as if its SDK had sent it over OpenTelemetry. What its own fields say stays."""
    kind, tool_name, metadata = span.type, span.tool_name, span.metadata
    span.scope, span.metadata = shorten(read_label(attributes.get("otel.scope.name"))) or None, None
    interpret(span)
    span.metadata = metadata
    if kind not in ("span", span.type):
        span.type, span.tool_name, span.is_run = kind, tool_name, False
    elif tool_name not in (None, span.name):
        span.tool_name = tool_name


def _read_timing(record: Record, default_start: datetime) -> _Timing:
    start, end = read_time(record.get("started_at")), read_time(record.get("ended_at"))
    duration_ms = read_number(record.get("duration_ms"))
    if duration_ms is None and start and end and start <= end:
        duration_ms = (end - start) / timedelta(milliseconds=1)
    return _Timing(start or default_start, end, duration_ms)


def _read_outcome(record: Record) -> tuple[Status, Any]:
    error = read_content(record.get("error")) or None
    failed = error is not None or read_status(record.get("status")) == "ERROR"
    return ("ERROR" if failed else "OK"), error


def _read_key(record: Record, field: str) -> str | None:
    value = record.get(field)
    label = read_label(value)
    if label is None and value not in (None, ""):
        raise InvalidInput(f"trace.{field} must be a string")
    if label is not None and len(label) > MAX_LABEL_CHARACTERS:
        raise InvalidInput(f"trace.{field} may hold at most {MAX_LABEL_CHARACTERS} characters")
    return label


def _word(value: Any) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def _derive_span_id(trace_id: str, index: int) -> str:
    return hashlib.blake2b(f"{trace_id}/{index}".encode(), digest_size=8).hexdigest()


def _parse_integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= MAX_INTEGER_DIGITS else digits


def _require_object(value: Any, path: str) -> Record:
    if not isinstance(value, dict):
        raise InvalidInput(f"{path} must be an object")
    return value


def _object_or_none(value: Any) -> Record | None:
    return value if isinstance(value, dict) else None
