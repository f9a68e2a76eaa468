"""OTLP's JSON as its message.

It differs from protobuf's own mapping, whose parser would read the hex ids as base64, refuse a
whole batch for half an emoji, and take several times as long.
"""

import base64
import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tracewatch_common.census import require_few_json_values
from tracewatch_common.errors import InvalidInput
from tracewatch_gateway.rest.decoding import parse_json

Convert = Callable[[Any], Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
# Of no id's length, so the service refuses that span alone.
_UNREADABLE_ID = b"?"


def read_json_export(body: bytes) -> ExportTraceServiceRequest:
    require_few_json_values(body)
    try:
        fields = _convert_message(ExportTraceServiceRequest.DESCRIPTOR, parse_json(body))
        return ExportTraceServiceRequest(**fields)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInput(f"The body is not valid OTLP JSON: {str(error)[:200]}") from None
    except RecursionError:
        raise InvalidInput("The body's JSON is nested too deeply") from None


def _convert_message(descriptor: Descriptor, sent: Any) -> dict[str, Any]:
    """Unknown keys are passed over, as the specification asks."""
    if type(sent) is not dict:
        raise TypeError(f"{descriptor.name} must be an object")
    known = _converters(descriptor)
    fields = {}
    for key, value in sent.items():
        if value is not None and key in known:
            name, convert = known[key]
            fields[name] = convert(value)
    return fields


@cache
def _converters(descriptor: Descriptor) -> dict[str, tuple[str, Convert]]:
    return {
        key: (field.name, partial(_convert_list, field) if field.is_repeated else _converter(field))
        for field in descriptor.fields
        for key in (field.json_name, field.name)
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
    try:
        return bytes.fromhex(sent)
    except (TypeError, ValueError):
        return _UNREADABLE_ID


def _convert_text(sent: Any) -> str:
    text = str(sent)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
