"""The checks that every request gets before a servicer sees it, and the one repair."""

from functools import cache
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from tracewatch_common.clock import from_timestamp
from tracewatch_common.errors import InvalidInput
from tracewatch_common.protos import TIMESTAMP, field_rules, is_map, json_key


def validate(message: Any, prefix: str = "") -> None:
    present = dict(message.ListFields())
    descriptor = message.DESCRIPTOR
    for field in descriptor.fields if _requires_a_field(descriptor) else present:
        rules = field_rules(field)
        value: Any = present.get(field)
        if value is None or value == "":
            if rules.required:
                raise InvalidInput(f"{prefix}{json_key(field)} is required")
            continue
        name = prefix + json_key(field)
        if rules.max_length and len(value) > rules.max_length:
            unit = "items" if field.is_repeated else "characters"
            raise InvalidInput(f"{name} may hold at most {rules.max_length:,} {unit}")
        if rules.free_text:
            # PostgreSQL's text cannot hold NUL.
            setattr(message, field.name, value.replace("\0", "\ufffd"))
        elif not field.is_repeated:
            _validate_value(field, value, name)
        elif not is_map(field):
            for index, item in enumerate(value):
                _validate_value(field, item, f"{name}[{index}]")


@cache
def _requires_a_field(descriptor: Descriptor) -> bool:
    return any(field_rules(field).required for field in descriptor.fields)


def _validate_value(field: FieldDescriptor, value: Any, name: str) -> None:
    if isinstance(value, str) and "\0" in value:
        raise InvalidInput(f"{name} must not hold a NUL character")
    if field.enum_type is not None and value not in field.enum_type.values_by_number:
        raise InvalidInput(f"{name} has the unknown value {value}")
    if field.message_type is None:
        return
    if field.message_type.full_name != TIMESTAMP:
        validate(value, prefix=f"{name}.")
        return
    try:
        from_timestamp(value)
    except ValueError:
        raise InvalidInput(f"{name} must be a time from year 1 to 9999") from None
