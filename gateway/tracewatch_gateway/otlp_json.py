"""OTLP's JSON as its message.

It differs from protobuf's own mapping, whose parser would read the hex ids as base64, refuse a
whole batch for half an emoji, and take several times as long.
"""

import base64
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeVar, overload

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tracewatch_common.census import require_few_json_values
from tracewatch_common.errors import InvalidInput
from tracewatch_gateway.rest.decoding import parse_json

Convert = Callable[[Any], Any]
Export = TypeVar("Export", bound=Message)

# What OTLP called these fields before its version 0.15. Some stores still write them so.
OLDER_KEYS = {
    "scope_spans": ("instrumentationLibrarySpans", "instrumentation_library_spans"),
    "scope_logs": ("instrumentationLibraryLogs", "instrumentation_library_logs"),
    "scope": ("instrumentationLibrary", "instrumentation_library"),
}
# An export lists resources, a resource lists scopes, and a scope lists spans or log records.
LEVELS = 3
MAX_KEYS_NAMED = 10

_SURROGATE = re.compile("[\ud800-\udfff]")
# Of no id's length, so the service refuses that span alone.
_UNREADABLE_ID = b"?"


@overload
def read_json_export(body: bytes) -> ExportTraceServiceRequest: ...
@overload
def read_json_export(body: bytes, kind: type[Export]) -> Export: ...
def read_json_export(body: bytes, kind: Any = ExportTraceServiceRequest) -> Any:
    require_few_json_values(body)
    sent = parse_json(body)
    try:
        export = kind(**_convert_message(kind.DESCRIPTOR, sent))
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"The body is not valid OTLP JSON: {str(error)[:200]}") from None
    except RecursionError:
        raise InvalidInput("The body's JSON is nested too deeply") from None
    if _is_empty(export):
        _refuse_unknown_content(kind.DESCRIPTOR, sent)
    return export


def _is_empty(message: Any, levels: int = LEVELS) -> bool:
    items = getattr(message, _list_field(message.DESCRIPTOR).name)
    return not items if levels == 1 else all(_is_empty(item, levels - 1) for item in items)


def _refuse_unknown_content(descriptor: Descriptor, sent: dict[str, Any]) -> None:
    """A sender whose every span lay under a key that we passed over must not be told "stored"."""
    has_known_key = any(key in _converters(descriptor) for key in sent)
    keys = sorted(set(_unknown_containers(descriptor, sent) if has_known_key else sent))
    if keys:
        named = ", ".join(ascii(key[:50]) for key in keys[:MAX_KEYS_NAMED])
        raise InvalidInput(
            f"The body holds nothing under {_expected_path(descriptor)}, "
            f"and these keys are not OTLP's: {named}"
        )


def _unknown_containers(
    descriptor: Descriptor, sent: dict[str, Any], levels: int = LEVELS
) -> Iterator[str]:
    known, listed = _converters(descriptor), _list_field(descriptor)
    for key, value in sent.items():
        if not value or type(value) not in (list, dict):
            continue
        if key not in known:
            yield key
        elif known[key][0] == listed.name and levels > 1:
            for item in value:
                yield from _unknown_containers(listed.message_type, item, levels - 1)


def _expected_path(descriptor: Descriptor, levels: int = LEVELS) -> str:
    field = _list_field(descriptor)
    below = f"[].{_expected_path(field.message_type, levels - 1)}" if levels > 1 else ""
    return f"{field.json_name}{below}"


@cache
def _list_field(descriptor: Descriptor) -> Any:
    return next(field for field in descriptor.fields if field.is_repeated)


def _convert_message(descriptor: Descriptor, sent: Any) -> dict[str, Any]:
    """Unknown keys are passed over, as the specification asks."""
    if type(sent) is not dict:
        raise TypeError(f"{descriptor.name} must be an object")
    known = _converters(descriptor)
    fields: dict[str, Any] = {}
    for key, value in sent.items():
        if value is not None and key in known:
            name, convert = known[key]
            # A sender may give a list under both its names, and leave either one empty.
            if name not in fields or not fields[name]:
                fields[name] = convert(value)
    return fields


@cache
def _converters(descriptor: Descriptor) -> dict[str, tuple[str, Convert]]:
    return {
        key: (field.name, partial(_convert_list, field) if field.is_repeated else _converter(field))
        for field in descriptor.fields
        for key in (field.json_name, field.name, *OLDER_KEYS.get(field.name, ()))
    }


def _convert_list(field: FieldDescriptor, sent: Any) -> list[Any]:
    if type(sent) is not list:
        raise TypeError(f"{field.json_name} must be an array")
    return list(map(_converter(field), sent))


@cache
def _converter(field: FieldDescriptor) -> Convert:
    if field.message_type is not None:
        return partial(_convert_message, field.message_type)
    if field.type == FieldDescriptor.TYPE_BYTES:
        return _convert_id if field.name.endswith("_id") else base64.b64decode
    if field.type == FieldDescriptor.TYPE_STRING:
        return _convert_text
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return float
    # The message itself reads an enum's name or number, and checks that a boolean is one.
    is_plain = field.type in (FieldDescriptor.TYPE_ENUM, FieldDescriptor.TYPE_BOOL)
    return (lambda value: value) if is_plain else int


def _convert_id(sent: Any) -> bytes:
    """Protobuf's own printer writes base64, which for 8 or 16 bytes always ends in padding."""
    try:
        is_base64 = str.endswith(sent, "=")
        return base64.b64decode(sent, validate=True) if is_base64 else bytes.fromhex(sent)
    except (TypeError, ValueError):
        return _UNREADABLE_ID


def _convert_text(sent: Any) -> str:
    text = str(sent)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
