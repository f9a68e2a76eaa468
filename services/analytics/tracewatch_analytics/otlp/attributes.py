"""OpenTelemetry's attribute values as JSON."""

import base64
import math
from collections.abc import Iterable
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from tracewatch_analytics.ingest.attachments import (
    MIN_ATTACHMENT_CHARACTERS,
    marker,
    without_attached_values,
    without_attachments,
)


def read_attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    attributes = {}
    for pair in pairs:
        value = pair.value
        # Nearly every value is a short string or a count, and asking which it is costs the most.
        plain = value.string_value or value.int_value or read_value(value)
        if type(plain) is str and len(plain) >= MIN_ATTACHMENT_CHARACTERS:
            plain = without_attachments(plain, pair.key)
        attributes[pair.key] = plain
    return attributes


def read_value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "string_value":
            return without_attachments(value.string_value)
        case "int_value":
            return value.int_value
        case "bool_value":
            return value.bool_value
        case "double_value":
            number = value.double_value
            return number if math.isfinite(number) else str(number)
        case "array_value":
            return [read_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return without_attached_values(read_attributes(value.kvlist_value.values))
        case "bytes_value":
            return _read_bytes(value.bytes_value)
    return None


def _read_bytes(data: bytes) -> str:
    # Some versions of LangSmith's exporter send JSON text as bytes.
    if data.startswith((b'{"', b'[{"')):
        return without_attachments(data.decode(errors="replace"))
    is_attachment = len(data) >= MIN_ATTACHMENT_CHARACTERS
    return marker("data", len(data)) if is_attachment else base64.b64encode(data).decode()
