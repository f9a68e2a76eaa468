"""Lists of OpenTelemetry spans, as console exporters, Zipkin and people's own scripts write."""

import json
from collections.abc import Iterator
from typing import Any

from tracewatch_analytics.ingest.statuses import read_status
from tracewatch_analytics.ingest.times import EARLIEST_LIKELY_TIME, read_time
from tracewatch_analytics.ingest.warnings import NOT_A_TIME, quote
from tracewatch_cli.importing.formats import otlp
from tracewatch_cli.importing.formats.attributes import key_values, read_attributes
from tracewatch_cli.importing.parts import (
    Found,
    Note,
    Row,
    dig,
    first_given,
    in_any_case,
    is_given,
    name_keys,
    only_given,
    plain_key,
    unfold,
    unknown_shape,
)
from tracewatch_common.clock import to_microseconds

# In lower case and without underscores. Of several, the first that is present wins.
NAMES = {
    "context": ("context", "spancontext"),
    "parent": ("parentspanid", "parentid", "parent", "parentspancontext"),
    "name": ("name", "spanname", "operationname"),
    "start": ("starttimeunixnano", "starttime", "startedat", "starttimestamp", "timestamp"),
    "end": ("endtimeunixnano", "endtime", "endedat", "endtimestamp"),
    "status": ("status", "statuscode"),
    "message": ("statusmessage",),
    "error": ("error",),
    "attributes": ("attributes", "spanattributes", "tags"),
    "input": ("input", "inputs"),
    "output": ("output", "outputs"),
    "events": ("events", "spanevents"),
    "resource": ("resource", "resourceattributes"),
    "scope": ("scope", "instrumentationscope", "instrumentationlibrary"),
    "children": ("children", "childspans"),
}
KNOWN = {name for names in NAMES.values() for name in names}
KNOWN |= {"traceid", "spanid", "id", "duration", "durationms", "kind", "spankind", "links"}
KNOWN |= {"flags", "traceflags", "tracestate", "childspancount", "localendpoint"}
CONTENT = ("attributes", "events", "input", "output", "children")
ERROR_CODE = 2


def matches(row: Row) -> bool:
    return "spans" not in row and all(map(is_given, _ids(in_any_case(row))))


def read(row: Row) -> Found:
    fields = in_any_case(row)
    facts = {fact: first_given(fields, *names) for fact, names in NAMES.items()}
    unread = [key for key in row if _is_unread(plain_key(key), row[key])]
    if unread and not any(facts[fact] for fact in CONTENT):
        yield unknown_shape(row)
        return
    notes = [f"these keys of a span are left out: {name_keys(unread)}"] if unread else []
    trace_id, span_id = _ids(fields)
    parent = facts["parent"]
    start = _nanoseconds(facts["start"], "start", notes)
    events = unfold(facts["events"]) or ()
    bodies = [dig(event, "body") for event in events]
    text = {f"{side}.value": facts[side] or _text_in(bodies, side) for side in ("input", "output")}
    span = {
        "traceId": trace_id,
        "spanId": span_id,
        "parentSpanId": in_any_case(parent).get("spanid") if type(parent) is dict else parent,
        "name": facts["name"],
        "startTimeUnixNano": start,
        "endTimeUnixNano": _nanoseconds(facts["end"], "end", notes) or _end(start, fields, notes),
        "status": _status(facts, notes),
        "attributes": key_values(only_given(text)) + read_attributes(facts["attributes"]),
        "events": list(_events(events, notes)),
    }
    if facts["start"] is None:
        notes.append("a span has no start time, so its trace's start or arrival stands in")
    yield from map(Note, notes)
    resource = facts["resource"]
    resource = {"attributes": read_attributes(dig(resource, "attributes") or resource)}
    scope = (
        in_any_case(facts["scope"]) if type(facts["scope"]) is dict else {"name": facts["scope"]}
    )
    scope = only_given({key: scope.get(key) for key in ("name", "version")})
    yield from otlp.by_trace([only_given(span)], resource, scope)
    for child in facts["children"] or ():
        yield from read({"trace_id": trace_id, "parent_span_id": span_id} | only_given(child))


def _text_in(bodies: list[Any], side: str) -> Any:
    """AWS's distribution moves a span's value into an event's body, and wraps it as a message."""
    moved = next(filter(None, (dig(body, side) for body in bodies)), None)
    match moved:
        case {"messages": [{"content": str(value)}]} if type(unfold(value)) is dict:
            return value
    return moved


def _ids(fields: Row) -> tuple[Any, Any]:
    context = first_given(fields, *NAMES["context"])
    own = fields | (in_any_case(context) if type(context) is dict else {})
    # A whole trace may have an `id` and a `trace_id` too.
    is_span = any(key in fields for key in (*NAMES["parent"], "attributes", "localendpoint"))
    return own.get("traceid"), own.get("spanid", fields.get("id") if is_span else None)


def _is_unread(key: str, value: Any) -> bool:
    return key not in KNOWN and not key.startswith("dropped") and is_given(value)


def _nanoseconds(value: Any, what: str, notes: list[str]) -> int | None:
    match value:
        case None:
            return None
        case [int(seconds), int(nanoseconds)]:  # JavaScript's form.
            value = seconds * 10**9 + nanoseconds
    moment = read_time(value)
    if moment is None or moment < EARLIEST_LIKELY_TIME:
        notes.append(f"a span's {what} {quote(value)} {NOT_A_TIME}, and is left out")
        return None
    return to_microseconds(moment) * 1000


def _end(start: int | None, fields: Row, notes: list[str]) -> int | None:
    """A bare `duration` has no one unit. Beside a `timestamp` in microseconds, it is in them."""
    duration, unit = fields.get("durationms"), 10**6
    if duration is None and start and fields.get("timestamp") == start // 1000:
        duration, unit = fields.get("duration"), 1000
    if start and isinstance(duration, int | float) and duration >= 0:
        return start + round(duration * unit)
    if "duration" in fields and first_given(fields, *NAMES["end"]) is None:
        notes.append("a span has a duration in an unknown unit and no end, so it has neither")
    return None


def _status(facts: Row, notes: list[str]) -> Row | None:
    code, message = facts["status"], facts["message"] or facts["error"]
    if type(code) is dict:
        fields = in_any_case(code)
        code = first_given(fields, "statuscode", "code")
        message = first_given(fields, "message", "description") or message
    status = read_status(code)
    if status == "ERROR" or code == ERROR_CODE or facts["error"]:
        text = message if isinstance(message, str | None) else json.dumps(message)
        return {"code": ERROR_CODE, "message": text}
    if status is None and code not in (None, 0, 1):
        notes.append(f"a span's status {quote(code)} is no success or failure, and is stored as OK")
    return None


def _events(events: Any, notes: list[str]) -> Iterator[Row]:
    for event in events:
        fields = in_any_case(event)
        time = first_given(fields, "timeunixnano", "timestamp", "time")
        body = key_values({"body": fields.get("body")})
        yield {
            "name": first_given(fields, "name", "eventname"),
            "timeUnixNano": _nanoseconds(time, "event's time", notes),
            "attributes": read_attributes(fields.get("attributes")) + body,
        }
