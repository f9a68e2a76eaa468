"""A trace as Jaeger's UI and its API give it."""

from typing import Any

from tracewatch_cli.importing.formats import spans
from tracewatch_cli.importing.parts import Found, Row, dig, first_given


def matches(row: Row) -> bool:
    return dig(row, "spans", 0, "spanID") is not None and ("processes" in row or "traceID" in row)


def read(row: Row) -> Found:
    for span in row["spans"]:
        process = span.get("process") or dig(row, "processes", span.get("processID")) or {}
        tags = _by_key(span.get("tags"))
        failed = tags.get("error") in (True, "true")
        yield from spans.read(
            {
                "trace_id": span.get("traceID") or row.get("traceID"),
                "span_id": span.get("spanID"),
                "parent_id": _parent_id(span),
                "name": span.get("operationName"),
                "timestamp": span.get("startTime"),
                "duration": span.get("duration"),
                "status_code": "ERROR" if failed else tags.get("otel.status_code"),
                "status_message": tags.get("otel.status_description"),
                "attributes": tags,
                "events": [_event(log) for log in span.get("logs") or ()],
                "resource": {"service.name": process.get("serviceName")}
                | _by_key(process.get("tags")),
                "scope": {
                    key: first_given(tags, f"otel.scope.{key}", f"otel.library.{key}")
                    for key in ("name", "version")
                },
            }
        )


def _parent_id(span: Row) -> Any:
    """A reference into another trace is a link."""
    own = [each for each in span.get("references") or () if each["traceID"] == span.get("traceID")]
    own.sort(key=lambda reference: reference.get("refType") != "CHILD_OF")
    return own[0]["spanID"] if own else span.get("parentSpanID")


def _event(log: Row) -> Row:
    fields = _by_key(log.get("fields"))
    name = fields.pop("event", None)
    return {"name": name, "timestamp": log.get("timestamp"), "attributes": fields}


def _by_key(tags: list[Row] | None) -> Row:
    return {tag["key"]: tag.get("value") for tag in tags or ()}
