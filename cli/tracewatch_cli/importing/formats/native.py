"""Tracewatch's own traces, which are sent as they are."""

from tracewatch_cli.importing.parts import (
    Found,
    Kind,
    Note,
    Part,
    Row,
    is_given,
    name_keys,
    unknown_shape,
)

_SHARED = {"id", "name", "input", "output", "status", "error", "metadata"}
_SHARED |= {"started_at", "ended_at", "duration_ms"}
TRACE_FIELDS = _SHARED | {"thread_id", "user_id", "release", "environment", "spans"}
# What a request or an answer has beside a trace's own fields.
TRACE_FIELDS |= {"project_id", "stats"}
SPAN_FIELDS = _SHARED | {"parent_id", "type", "model", "provider", "tool_name", "usage"}
SPAN_FIELDS |= {"attributes"}
CONTENT = ("input", "output", "error", "usage", "attributes")
# With one of these it is another product's span, and would pass for a whole trace.
MARKS_OF_A_SPAN = {"parent_id", "parent_span_id", "parentId", "parentSpanId", "span_parents"}


def is_plain(row: Row) -> bool:
    """It has a name and only a trace's keys, and its spans only a span's."""
    is_a_trace = "name" in row and row.keys() <= TRACE_FIELDS
    return is_a_trace and all(span.keys() <= SPAN_FIELDS for span in _spans(row))


def read(row: Row) -> Found:
    """Keys that we do not know are passed over, unless they may hold all that the trace says."""
    spans = _spans(row)
    of_trace = [key for key in row if key not in TRACE_FIELDS and is_given(row[key])]
    of_spans = {k: None for s in spans for k in s if k not in SPAN_FIELDS and is_given(s[k])}
    has_content = any(is_given(step.get(key)) for step in [row, *spans] for key in CONTENT)
    is_span = not MARKS_OF_A_SPAN.isdisjoint(row) and "spans" not in row
    is_doubtful = of_trace or of_spans or not (spans or "name" in row)
    if is_span or (is_doubtful and not has_content):
        yield unknown_shape([*row, *(f"spans[].{key}" for key in of_spans)])
        return
    for owner, keys in [("trace", of_trace), ("span", list(of_spans))]:
        if keys:
            yield Note(f"a {owner} has no such field, so these are left out: {name_keys(keys)}")
    yield Part(Kind.WHOLE, "", row)


def _spans(row: Row) -> list[Row]:
    """What is wrong with any others, the server says."""
    spans = row.get("spans")
    return [span for span in spans if type(span) is dict] if type(spans) is list else []
