"""OTLP JSON, and Tempo's download. The other formats of spans are converted to this one."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from tracewatch_cli.importing.parts import (
    Found,
    Kind,
    Note,
    Part,
    Refusal,
    Row,
    first_given,
    in_any_case,
    is_given,
    name_keys,
    plain_key,
)

TRACE_ID_DIGITS, SPAN_ID_DIGITS = 32, 16
NO_ID = "a span must have a trace id and a span id that are not all zeros"
ORIGINAL_ID = "import.trace_id"
# The keys that lead from an export to its resources, from each to its scopes, and on to the items.
SIGNALS = {
    "spans": (("resourcespans", "batches"), ("scopespans", "instrumentationlibraryspans")),
    "logRecords": (("resourcelogs",), ("scopelogs", "instrumentationlibrarylogs")),
}
_ID_KEYS = {"traceId", "trace_id", "spanId", "span_id", "parentSpanId", "parent_span_id"}
_LIST_KEYS = {"resourceSpans", "resource_spans", "resourceLogs", "resource_logs"}
_HEX = re.compile("[0-9a-f]+")


def matches(row: Row) -> bool:
    is_tempos = type(row.get("batches")) is list and "name" not in row
    return is_tempos or any(type(row.get(key)) is list for key in _LIST_KEYS)


def read(row: Row) -> Found:
    export = in_any_case(row)
    for signal, (resource_keys, scope_keys) in SIGNALS.items():
        for of_resource in first_given(export, *resource_keys) or ():
            scopes = first_given(in_any_case(of_resource), *scope_keys)
            if scopes is None:
                yield from _refuse_other_keys(of_resource, scope_keys)
            for of_scope in scopes or ():
                fields = in_any_case(of_scope)
                if not (items := fields.get(plain_key(signal))):
                    yield from _refuse_other_keys(of_scope, [signal])
                scope = first_given(fields, "scope", "instrumentationlibrary")
                yield from by_trace(items or (), of_resource.get("resource"), scope, signal)


def by_trace(items: Iterable[Row], resource: Any, scope: Any, signal: str = "spans") -> Found:
    """Takes OTLP's spans or log records, with ids in any form."""
    traces: dict[str, list[Row]] = {}
    for item in items:
        given = first_given(item, "traceId", "trace_id")
        trace_id = to_hex(given, TRACE_ID_DIGITS)
        span_id = to_hex(first_given(item, "spanId", "span_id"), SPAN_ID_DIGITS)
        if signal == "spans" and not (trace_id and span_id):
            yield Refusal(NO_ID)
            continue
        fixed = {key: value for key, value in item.items() if key not in _ID_KEYS}
        fixed |= {"traceId": trace_id, "spanId": span_id}
        if parent := to_hex(first_given(item, "parentSpanId", "parent_span_id"), SPAN_ID_DIGITS):
            fixed["parentSpanId"] = parent
        if trace_id and _read_hex(given, TRACE_ID_DIGITS) is None:
            yield Note(f"a trace id is not hex, so it is hashed, and kept in {ORIGINAL_ID}")
            original = {"key": ORIGINAL_ID, "value": {"stringValue": given}}
            fixed["attributes"] = [*(fixed.get("attributes") or ()), original]
        traces.setdefault(trace_id, []).append(fixed)
    for trace_id, own in traces.items():
        yield Part(Kind.OTLP, trace_id, {"resource": resource, "scope": scope, signal: own})


def to_hex(value: Any, digits: int) -> str:
    """Empty for no id. Text that is no OpenTelemetry id gives the same hash on every import."""
    if type(value) not in (str, int) or value == "":
        return ""
    found = _read_hex(value, digits)
    if found is None:
        found = hashlib.sha256(str(value).encode(errors="replace")).hexdigest()[:digits]
    return found if found.strip("0") else ""


def _read_hex(value: str | int, digits: int) -> str | None:
    """Jaeger and Tempo leave out leading zeros, and Python's SDK holds ids as numbers."""
    text = f"{value:x}" if isinstance(value, int) else value
    if text.endswith("="):
        with suppress(ValueError):
            text = base64.b64decode(text, validate=True).hex()
    text = text.lower().removeprefix("0x")
    if len(text) == TRACE_ID_DIGITS + 4:  # A UUID.
        text = text.replace("-", "")
    return text.zfill(digits) if len(text) <= digits and _HEX.fullmatch(text) else None


def _refuse_other_keys(level: Row, expected: Iterable[str]) -> Iterator[Refusal]:
    known = {"resource", "scope", "instrumentationlibrary", "schemaurl", *map(plain_key, expected)}
    if keys := [key for key in level if plain_key(key) not in known and is_given(level[key])]:
        yield Refusal(f"an OTLP export holds something only under unknown keys: {name_keys(keys)}")
