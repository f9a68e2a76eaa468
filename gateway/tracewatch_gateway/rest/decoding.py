"""JSON and query strings as messages. Whatever does not fit is refused by name."""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from tracewatch_common.clock import parse_time
from tracewatch_common.errors import InvalidInput
from tracewatch_common.protos import (
    TIMESTAMP,
    enum_words,
    field_rules,
    is_map,
    is_unwrapped,
    json_key,
)

JSON_KINDS = {
    FieldDescriptor.CPPTYPE_BOOL: "true or false",
    FieldDescriptor.CPPTYPE_DOUBLE: "a number",
    FieldDescriptor.CPPTYPE_FLOAT: "a number",
    FieldDescriptor.CPPTYPE_STRING: "a string",
    FieldDescriptor.CPPTYPE_ENUM: "a string",
}
KINDS_OF_VALUE: Mapping[type, Collection[str]] = {
    bool: ["true or false"],
    int: ["an integer", "a number"],
    float: ["a number"],
    str: ["a string"],
    list: ["an array"],
    dict: ["an object"],
}
# An offset's `+` that was not escaped in a URL arrives as a space.
UNESCAPED_PLUS = re.compile(r"(T[\d:.]+) (\d\d(?::?\d\d)?)$")


def parse_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except ValueError as error:
        raise InvalidInput(f"The body is not valid JSON: {error}") from None
    except RecursionError:
        raise InvalidInput("The body's JSON is nested too deeply") from None


def merge_json(message: Any, value: Any, path: str = "", reserved: Collection[str] = ()) -> None:
    """Sets the message's fields from `value`, except the `reserved` ones, which it may not name."""
    message.SetInParent()
    if message.DESCRIPTOR.full_name == TIMESTAMP:
        _set_time(message, value, path)
    elif is_unwrapped(message.DESCRIPTOR):
        _set_field(message, _member_for(message.DESCRIPTOR, value, path), value, path)
    elif isinstance(value, dict):
        fields = {json_key(f): f for f in message.DESCRIPTOR.fields if f.name not in reserved}
        merge_keys(message, fields, value, path)
    else:
        raise InvalidInput(f"{path or 'The body'} must be an object")


def merge_text(message: Any, field: FieldDescriptor, text: str) -> None:
    """Sets one field from a path segment, a query parameter or a header."""
    value: Any = text
    if field.message_type is not None:
        value = UNESCAPED_PLUS.sub(r"\1+\2", text)
    elif _kind_of_item(field) != "a string":
        try:
            value = json.loads(text.lower())
        except (ValueError, RecursionError):
            value = text
    # A form sends its blank inputs too; only in a string does blank mean something.
    if text or field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
        _set_field(message, field, [value] if field.is_repeated else value, json_key(field))


def merge_keys(
    message: Any, fields: Mapping[str, FieldDescriptor], entries: dict[str, Any], path: str = ""
) -> None:
    """Sets the message's fields from an object that may hold only the keys of `fields`."""
    for key, value in entries.items():
        name = f"{path}.{key}" if path else key
        field = fields.get(key)
        if field is None:
            allowed = ", ".join(fields) or "none"
            raise InvalidInput(f"Unknown key: {name[:200]} (allowed: {allowed})")
        if value is None:
            continue
        if field.containing_oneof and (rival := message.WhichOneof(field.containing_oneof.name)):
            rival_key = json_key(message.DESCRIPTOR.fields_by_name[rival])
            raise InvalidInput(f"{name} cannot be given together with {rival_key}")
        _set_field(message, field, value, name)


def _set_field(message: Any, field: FieldDescriptor, value: Any, path: str) -> None:
    target = getattr(message, field.name)
    try:
        if is_map(field):
            _merge_map(target, field, value, path)
        elif field.is_repeated:
            _require_kind("an array", value, path)
            for index, item in enumerate(value):
                if field.message_type is None:
                    target.append(_scalar(field, item, f"{path}[{index}]"))
                else:
                    merge_json(target.add(), item, f"{path}[{index}]")
        elif field.message_type is None:
            setattr(message, field.name, _scalar(field, value, path))
        else:
            merge_json(target, value, path)
    except UnicodeError:
        raise InvalidInput(f"{path} is not valid Unicode text") from None
    except (ValueError, OverflowError):
        raise InvalidInput(f"{path} is out of range") from None
    except RecursionError:
        raise InvalidInput("The body's JSON is nested too deeply") from None


def _merge_map(target: Any, field: FieldDescriptor, entries: Any, path: str) -> None:
    _require_kind("an object", entries, path)
    assert field.message_type is not None
    value_field = field.message_type.fields_by_name["value"]
    for key, value in entries.items():
        if value_field.message_type is None:
            target[key] = _scalar(value_field, value, f"{path}.{key}")
        else:
            merge_json(target[key], value, f"{path}.{key}")


def _scalar(field: FieldDescriptor, value: Any, path: str) -> Any:
    if field_rules(field).raw_json:
        return json.dumps(value).encode()
    if field.enum_type is not None:
        words = enum_words(field.enum_type)
        for number, word in words.items():
            if word == value:
                return number
        raise InvalidInput(f"{path} must be one of {', '.join(words.values())}")
    kind = _kind_of_item(field)
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput(f"{path} must be {kind}")
    if kind == "an integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    _require_kind(kind, value, path)
    return value.encode() if isinstance(value, str) else value


def _set_time(timestamp: Any, value: Any, path: str) -> None:
    try:
        timestamp.FromDatetime(parse_time(value))
    except (TypeError, ValueError):
        raise InvalidInput(f"{path} must be an ISO 8601 time, like 2026-09-23T14:00:00Z") from None


def _member_for(descriptor: Descriptor, value: Any, path: str) -> FieldDescriptor:
    members = {_kind_of_field(field): field for field in reversed(descriptor.fields)}
    kinds = KINDS_OF_VALUE.get(type(value), ())
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        kinds = ["a number"]
    for kind in kinds:
        if kind in members:
            return members[kind]
    raise InvalidInput(f"{path} must be {' or '.join(reversed(members))}")


def _kind_of_field(field: FieldDescriptor) -> str:
    if field.is_repeated:
        return "an object" if is_map(field) else "an array"
    return _kind_of_item(field)


def _kind_of_item(field: FieldDescriptor) -> str:
    message = field.message_type
    if message is None:
        return JSON_KINDS.get(field.cpp_type, "an integer")
    if message.full_name == TIMESTAMP:
        return "a string"
    return _kind_of_field(message.fields[0]) if is_unwrapped(message) else "an object"


def _require_kind(kind: str, value: Any, path: str) -> None:
    if kind not in KINDS_OF_VALUE.get(type(value), ()):
        raise InvalidInput(f"{path} must be {kind}")
