"""Messages as JSON Schema: what `decoding` takes, and what `encoding` gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from tracewatch_common.paging import MAX_PAGE_SIZE
from tracewatch_common.protos import (
    TIMESTAMP,
    enum_words,
    field_rules,
    is_map,
    is_unwrapped,
    json_key,
)
from tracewatch_gateway.rest.comments import comment
from tracewatch_gateway.rest.encoding import body_fields, is_oneof_member

Schema = dict[str, Any]
# Given a message and a way to build its schema, says what to write where the message is used.
Refer = Callable[[Descriptor, Callable[[], Schema]], Schema]

SCALARS: Mapping[int, Schema] = {
    FieldDescriptor.CPPTYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.CPPTYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.CPPTYPE_FLOAT: {"type": "number"},
    FieldDescriptor.CPPTYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.CPPTYPE_INT64: {"type": "integer", "format": "int64"},
    FieldDescriptor.CPPTYPE_UINT32: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_UINT64: {"type": "integer", "minimum": 0},
    FieldDescriptor.CPPTYPE_STRING: {"type": "string"},
}


class _Schemas(ABC):
    def __init__(self, refer: Refer = lambda message, build: build()) -> None:
        self._refer = refer

    def message(self, message: Descriptor) -> Schema:
        if message.full_name == TIMESTAMP:
            return {"type": "string", "format": "date-time"}
        if is_unwrapped(message):
            return self._unwrapped(message)
        return self._refer(message, lambda: _described(self._object(message), comment(message)))

    @abstractmethod
    def _object(self, message: Descriptor) -> Schema: ...

    def _unwrapped(self, message: Descriptor) -> Schema:
        return any_of(*map(self._value, message.fields))

    def _value(self, field: FieldDescriptor) -> Schema:
        if is_map(field):
            assert field.message_type is not None
            values = self._item(field.message_type.fields_by_name["value"])
            return {"type": "object", "additionalProperties": values}
        item = self._item(field)
        return {"type": "array", "items": item} if field.is_repeated else item

    def _item(self, field: FieldDescriptor) -> Schema:
        if field.message_type is not None:
            return self.message(field.message_type)
        if field.enum_type is not None:
            return {"type": "string", "enum": list(enum_words(field.enum_type).values())}
        return {} if field_rules(field).raw_json else dict(SCALARS[field.cpp_type])


class RequestSchemas(_Schemas):
    def arguments(self, fields: Mapping[str, FieldDescriptor], required: Collection[str]) -> Schema:
        """An object that takes these fields, under these keys, and no others."""
        schema: Schema = {
            "type": "object",
            "properties": {key: self.field(field) for key, field in fields.items()},
            "additionalProperties": False,
        }
        return schema | {"required": list(required)} if required else schema

    def field(self, field: FieldDescriptor) -> Schema:
        schema = self._value(field)
        rules = field_rules(field)
        bound = "Items" if field.is_repeated else "Length"
        if rules.required and (field.is_repeated or schema == {"type": "string"}):
            schema[f"min{bound}"] = 1
        if rules.max_length:
            schema[f"max{bound}"] = rules.max_length
        if field.name == "limit":
            schema |= {"minimum": 1, "maximum": MAX_PAGE_SIZE}
        return _described(schema, _describe(field, _name_rivals(field)))

    def _object(self, message: Descriptor) -> Schema:
        fields = {json_key(field): field for field in message.fields}
        return self.arguments(fields, [key for key in fields if field_rules(fields[key]).required])


class ResponseSchemas(_Schemas):
    def _object(self, message: Descriptor) -> Schema:
        properties: dict[str, Schema] = {}
        required = []
        other_keys = None
        for field in body_fields(message):
            if field_rules(field).inlined:
                assert field.message_type is not None
                inner = field.message_type
                schema = self._unwrapped(inner) if is_unwrapped(inner) else self._object(inner)
                properties |= schema.get("properties", {})
                other_keys = schema.get("additionalProperties", other_keys)
                continue
            properties[json_key(field)] = _described(self._field(field), _describe(field))
            if not is_oneof_member(field):
                required.append(json_key(field))
        if other_keys is None:
            return {"type": "object", "properties": properties, "required": required}
        # A key that the caller chose may be the name of a fixed key that is absent.
        properties = {
            key: _described(any_of(fixed, other_keys), fixed.get("description", ""))
            for key, fixed in properties.items()
        }
        return {"type": "object", "properties": properties, "additionalProperties": other_keys}

    def _field(self, field: FieldDescriptor) -> Schema:
        may_be_unset = field.has_presence and not is_oneof_member(field)
        # An unspecified enum has no word.
        may_be_null = may_be_unset or (field.enum_type is not None and not field.is_repeated)
        return _nullable(self._value(field)) if may_be_null else self._value(field)

    def _unwrapped(self, message: Descriptor) -> Schema:
        schema = super()._unwrapped(message)
        return _nullable(schema) if message.oneofs else schema


def any_of(*schemas: Schema) -> Schema:
    choices = [choice for schema in schemas for choice in schema.get("anyOf", [schema])]
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _nullable(schema: Schema) -> Schema:
    if "enum" in schema:
        return {"type": ["string", "null"], "enum": [*schema["enum"], None]}
    if "type" in schema:
        return schema | {"type": [schema["type"], "null"]}
    return any_of(schema, {"type": "null"}) if schema else schema


def _described(schema: Schema, description: str) -> Schema:
    return schema | {"description": description}


def _describe(field: FieldDescriptor, note: str = "") -> str:
    return comment(field) + note + (_explain_words(field.enum_type) if field.enum_type else "")


def _explain_words(enum: EnumDescriptor) -> str:
    return "\n" + "".join(
        f"\n- `{word}`: {comment(enum.values_by_number[number])}"
        for number, word in enum_words(enum).items()
    )


def _name_rivals(field: FieldDescriptor) -> str:
    members = field.containing_oneof.fields if field.containing_oneof else ()
    rivals = [f"`{json_key(member)}`" for member in members if member != field]
    return f" Not together with {' or '.join(rivals)}." if rivals else ""
