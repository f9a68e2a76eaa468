"""Tells the sender of a native trace which of its values were not stored as they were meant."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from tracewatch_analytics.ingest.statuses import read_status
from tracewatch_analytics.ingest.times import EARLIEST_LIKELY_TIME, read_time
from tracewatch_analytics.ingest.values import read_count, read_number
from tracewatch_analytics.traces.trace import Span, Trace

Record = dict[str, Any]

MAX_WARNINGS = 10
MAX_QUOTED_CHARACTERS = 60
MAX_KEYS_QUOTED = 8
NOT_A_TIME = (
    "is not a time from 1970 to 2099 with one meaning (use ISO 8601, with an offset for its zone)"
)
TRACE_LABELS = ("thread_id", "user_id", "release", "environment")
SPAN_LABELS = ("parent_id", "model", "provider")
_NOTHING: tuple[Any, ...] = (None, "", {}, [])


def find_warnings(sent: Record, trace: Trace, received_at: datetime) -> list[str]:
    """`trace` is what `read_trace` made of `sent`."""
    found = list(islice(_about_trace(sent, trace, received_at), MAX_WARNINGS + 1))
    if len(found) > MAX_WARNINGS:
        found[-1] = "The trace has more such values"
    return found


def quote(value: Any) -> str:
    if type(value) is dict:
        return f"with the keys {', '.join(map(quote, islice(value, MAX_KEYS_QUOTED)))}"
    if type(value) is list:
        return "as an array"
    return ascii(value[:MAX_QUOTED_CHARACTERS] if type(value) is str else value)[:200]


def _about_trace(sent: Record, trace: Trace, received_at: datetime) -> Iterator[str]:
    for field, fate in _misread(sent, trace, received_at, TRACE_LABELS):
        yield f"trace.{field} {quote(sent[field])} {fate}"
    for index, (record, span) in enumerate(zip(sent.get("spans") or (), trace.spans, strict=True)):
        for field, fate in _misread(record, span, trace.started_at, SPAN_LABELS):
            yield f"trace.spans[{index}].{field} {quote(record[field])} {fate}"


def _misread(
    sent: Record, step: Trace | Span, default_start: datetime, labels: tuple[str, ...]
) -> list[tuple[str, str]]:
    """Each such field, and what became of it."""
    found = _misread_timing(sent, step, default_start)
    status = sent.get("status")
    if step.status == "OK" != status and _is_given(status) and read_status(status) is None:
        found.append(("status", "is neither a success nor a failure, and is stored as OK"))
    for field in labels:
        if field in sent and getattr(step, field) is None and _is_given(sent[field]):
            found.append((field, "is not a string or a number, and is left out"))
    if isinstance(step, Span):
        if step.attributes is None and _is_given(sent.get("attributes")):
            found.append(("attributes", "is not an object, and is left out"))
        if "usage" in sent and (fate := _fate_of_usage(sent["usage"], step)):
            found.append(("usage", fate))
    elif "usage" in sent and _is_given(sent["usage"]):
        found.append(("usage", "belongs on a span, and is left out"))
    return found


def _misread_timing(
    sent: Record, step: Trace | Span, default_start: datetime
) -> list[tuple[str, str]]:
    found = []
    start, end = sent.get("started_at"), sent.get("ended_at")
    if step.started_at == default_start:
        if _is_given(start) and read_time(start) is None:
            instead = "its arrival" if isinstance(step, Trace) else "the trace's start"
            found.append(("started_at", f"{NOT_A_TIME}, so {instead} stands in"))
    elif step.started_at < EARLIEST_LIKELY_TIME and type(start) is not str:
        found.append(("started_at", f"counts from 1970, so it is on {step.started_at.date()}"))
    if step.ended_at is None:
        if _is_given(end):
            found.append(("ended_at", f"{NOT_A_TIME}, and is left out"))
    elif step.duration_ms is None and step.ended_at < step.started_at and read_time(start):
        found.append(("ended_at", "is before the start, so the duration is unknown"))
    if _is_given(duration := sent.get("duration_ms")) and read_number(duration) is None:
        found.append(("duration_ms", "is not a number of milliseconds, and is left out"))
    return found


def _fate_of_usage(sent: Any, span: Span) -> str | None:
    usage = span.usage
    if usage and usage.input_tokens is not None and usage.output_tokens is not None:
        return None
    given = {k: v for k, v in sent.items() if _is_given(v)} if type(sent) is dict else sent
    if not _is_given(given):
        return None
    if usage is None:
        return "holds no count of input or output tokens that can be read"
    counts = given.items() if type(given) is dict else ()
    if any(key.lower().endswith("tokens") and read_count(n) is None for key, n in counts):
        return "holds a count that cannot be read, which is left out"
    return None


def _is_given(value: Any) -> bool:
    return value is not None and value not in _NOTHING
