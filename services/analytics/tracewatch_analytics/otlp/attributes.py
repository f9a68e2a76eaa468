"""OpenTelemetry's attribute values as JSON, and the structure that conventions fold into them."""

import base64
import math
from collections.abc import Iterable
from typing import Any

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from tracewatch_analytics.ingest.values import (
    MAX_DEPTH,
    MIN_BLOB_CHARACTERS,
    blob_marker,
    read_content,
    without_blobs,
)
from tracewatch_common.errors import InvalidInput

Attributes = dict[str, Any]

MAX_KEY_PARTS = 10
# OpenInference wraps each item of a list in an object with one of these keys.
WRAPPERS = ("message", "message_content", "tool_call")


def read_attributes(pairs: Iterable[KeyValue]) -> Attributes:
    attributes = {}
    for pair in pairs:
        value = pair.value
        # Nearly every value is a short string or a count, and asking which it is costs the most.
        plain = value.string_value or value.int_value or _read_value(value)
        if type(plain) is str and len(plain) >= MIN_BLOB_CHARACTERS:
            plain = without_blobs(plain)
        attributes[pair.key] = plain
    return attributes


def unfold_json(value: Any, openings: tuple[str, ...] = ("{", "[")) -> Any:
    """Conventions put JSON in strings. Text that does not open like it stays as it is."""
    if type(value) is not str or not value.startswith(openings):
        return value
    try:
        parsed = msgspec.json.decode(value)
        may_be_too_deep = value.count("{") + value.count("[") > MAX_DEPTH
        return read_content(parsed) if may_be_too_deep else parsed
    except (msgspec.DecodeError, RecursionError, InvalidInput):
        return value


def take_messages(attributes: Attributes, prefix: str) -> Any:
    """Removes keys such as `prefix.0.role`, and gives the list that they spell out."""
    tree: Attributes = {}
    for key in [key for key in attributes if key.startswith(prefix)]:
        parts = key[len(prefix) :].split(".", MAX_KEY_PARTS)
        branch: Any = tree if parts[0].isdecimal() else None
        for part in parts[:-1]:
            if type(branch) is dict and part not in WRAPPERS:
                branch = branch.setdefault("content" if part == "contents" else part, {})
        if type(branch) is dict and parts[-1] not in branch:
            branch[parts[-1]] = attributes.pop(key)
    return _with_lists(tree)


def _with_lists(branch: Attributes) -> Any:
    for key, value in branch.items():
        if type(value) is dict and value:
            branch[key] = _with_lists(value)
    if all(map(str.isdecimal, branch)):
        return [branch[key] for key in sorted(branch, key=lambda index: (len(index), index))]
    return branch


def _read_value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "string_value":
            return without_blobs(value.string_value)
        case "int_value":
            return value.int_value
        case "bool_value":
            return value.bool_value
        case "double_value":
            number = value.double_value
            return number if math.isfinite(number) else str(number)
        case "array_value":
            return [_read_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return read_attributes(value.kvlist_value.values)
        case "bytes_value":
            data = value.bytes_value
            is_blob = len(data) >= MIN_BLOB_CHARACTERS
            return blob_marker("data", len(data)) if is_blob else base64.b64encode(data).decode()
    return None
