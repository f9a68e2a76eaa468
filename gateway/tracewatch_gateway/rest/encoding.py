"""A message as JSON: snake_case keys, enums as words, counts as numbers, unknown as null."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Any

import orjson
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from tracewatch_common.protos import (
    TIMESTAMP,
    enum_words,
    field_rules,
    is_map,
    is_unwrapped,
    json_key,
)

Encoder = Callable[[Any], Any]

# A larger message is encoded in a thread, so that other requests go on meanwhile.
MAX_INLINE_BYTES = 64 * 1024


async def render_json(message: Message) -> bytes:
    def render() -> bytes:
        return orjson.dumps(to_json(message))

    return await asyncio.to_thread(render) if message.ByteSize() > MAX_INLINE_BYTES else render()


def to_json(message: Message) -> Any:
    """Plain values for `orjson.dumps`; raw JSON fields are `orjson.Fragment`s."""
    return _message_encoder(message.DESCRIPTOR)(message)


def body_fields(descriptor: Descriptor) -> list[FieldDescriptor]:
    return [field for field in descriptor.fields if not field_rules(field).header]


def is_oneof_member(field: FieldDescriptor) -> bool:
    # protoc models an `optional` field as a oneof of its own.
    return field.containing_oneof is not None and len(field.containing_oneof.fields) > 1


@cache
def _message_encoder(descriptor: Descriptor) -> Encoder:
    if descriptor.full_name == TIMESTAMP:
        return lambda timestamp: timestamp.ToJsonString()
    if is_unwrapped(descriptor):
        return _unwrapped_encoder(descriptor)
    plan = [
        (
            field.name,
            json_key(field),
            field.has_presence,
            field_rules(field).inlined,
            is_oneof_member(field),
            _field_encoder(field),
        )
        for field in body_fields(descriptor)
    ]

    def encode(message: Any) -> dict[str, Any]:
        encoded: dict[str, Any] = {}
        for name, key, has_presence, inlined, in_oneof, encode_field in plan:
            if has_presence and not message.HasField(name):
                if not (inlined or in_oneof):
                    encoded[key] = None
            elif inlined:
                encoded.update(encode_field(getattr(message, name)))
            else:
                encoded[key] = encode_field(getattr(message, name))
        return encoded

    return encode


def _unwrapped_encoder(descriptor: Descriptor) -> Encoder:
    encoders = {field.name: _field_encoder(field) for field in descriptor.fields}

    def encode(message: Any) -> Any:
        oneofs = descriptor.oneofs
        name = message.WhichOneof(oneofs[0].name) if oneofs else descriptor.fields[0].name
        return name and encoders[name](getattr(message, name))

    return encode


def _field_encoder(field: FieldDescriptor) -> Encoder:
    if is_map(field):
        assert field.message_type is not None
        encode_value = _value_encoder(field.message_type.fields_by_name["value"])
        return lambda entries: {key: encode_value(entries[key]) for key in sorted(entries)}
    encode_item = _value_encoder(field)
    if field.is_repeated:
        return lambda items: [encode_item(item) for item in items]
    return encode_item


def _value_encoder(field: FieldDescriptor) -> Encoder:
    if field.message_type is not None:
        return to_json
    if field.enum_type is not None:
        return enum_words(field.enum_type).get
    if field_rules(field).raw_json:
        return lambda text: orjson.Fragment(text) if text else None
    return lambda value: value
