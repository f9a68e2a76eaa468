"""Counts a request's values before it is parsed.

Two bytes can spell an empty span or an empty array, and parsed they take a hundred times as much.
So a limit on bytes alone would let one request take gigabytes.
"""

import json
from collections.abc import Iterator
from functools import cache

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from tracewatch_common.errors import InvalidInput, TooLarge
from tracewatch_common.protos import field_rules

MAX_VALUES = 2_000_000
# No value takes fewer than two bytes, so a request this small needs no counting.
UNCOUNTED_BYTES = 2 * MAX_VALUES
CHUNK_BYTES = 1024 * 1024

_JSON_MARKS = b",[{"
_VARINT, _SIZED = 0, 2
# By wire type: 64 bits, the two ends of a group, and 32 bits.
_FIXED_SIZES = {1: 8, 3: 0, 4: 0, 5: 4}


def require_few_json_values(text: bytes) -> None:
    if len(text) > UNCOUNTED_BYTES and _count_bytes(text, _JSON_MARKS) > MAX_VALUES:
        _require_few(_json_values(text))


def require_few_values(descriptor: Descriptor, serialized: bytes) -> None:
    """Counts the items of a message's repeated fields, and those of the JSON in its text."""
    if len(serialized) <= UNCOUNTED_BYTES:
        return
    # Each item begins with one of a few bytes, and counting those is far quicker than a walk.
    if _count_bytes(serialized, _item_marks(descriptor)) > MAX_VALUES:
        try:
            _require_few(_message_values(descriptor, serialized, 0, len(serialized)))
        except (LookupError, RecursionError):
            raise not_a_message(descriptor) from None


def not_a_message(descriptor: Descriptor) -> InvalidInput:
    return InvalidInput(f"The request is not a valid {descriptor.name}")


def _require_few(counts: Iterator[int]) -> None:
    total = 0
    for count in counts:
        total += count
        if total > MAX_VALUES:
            raise TooLarge(f"A request may hold at most {MAX_VALUES:,} values")


def _count_bytes(data: bytes, wanted: bytes) -> int:
    chunks = (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))
    return sum(len(chunk) - len(chunk.translate(None, wanted)) for chunk in chunks)


def _json_values(text: bytes) -> Iterator[int]:
    """The commas outside strings, and the arrays and objects that have a first item."""
    if not json.detect_encoding(text).startswith("utf-8"):
        # In UTF-16 a quotation mark's byte may be half of another character.
        yield _count_bytes(text, _JSON_MARKS)
        return
    text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    in_string = 0
    for start in range(0, len(text), CHUNK_BYTES):
        pieces = text[start : start + CHUNK_BYTES].split(b'"')
        bare = b'"'.join(pieces[in_string::2])
        yield _count_bytes(bare, _JSON_MARKS) - bare.count(b"[]") - bare.count(b"{}")
        in_string = (in_string + len(pieces) - 1) % 2


def _message_values(descriptor: Descriptor, data: bytes, at: int, end: int) -> Iterator[int]:
    while at < end:
        tag, at = _read_varint(data, at)
        wire_type = tag & 7
        if wire_type == _VARINT:
            _, at = _read_varint(data, at)
        elif wire_type == _SIZED:
            size, start = _read_varint(data, at)
            at = start + size
            if at <= end and (field := descriptor.fields_by_number.get(tag >> 3)):
                yield from _field_values(field, data, start, at)
        else:
            at += _FIXED_SIZES[wire_type]
    if at > end:
        raise IndexError


def _field_values(field: FieldDescriptor, data: bytes, start: int, end: int) -> Iterator[int]:
    if field.is_repeated:
        yield 1
    if field.message_type is not None:
        yield from _message_values(field.message_type, data, start, end)
    elif data.startswith((b"[", b"{"), start, end) or field_rules(field).raw_json:
        yield from _json_values(data[start:end])


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for length in range(10):
        byte = data[at + length]
        value |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return value, at + length + 1
    raise IndexError


@cache
def _item_marks(descriptor: Descriptor) -> bytes:
    marks = set(_JSON_MARKS)
    messages = [descriptor]
    for message in messages:
        for field in message.fields:
            if field.is_repeated:
                # A tag's first byte has its high bit set when a second follows, needed or not.
                low_bits = (field.number << 3 | _SIZED) & 0x7F
                marks |= {low_bits, low_bits | 0x80}
            if field.message_type is not None and field.message_type not in messages:
                messages.append(field.message_type)
    return bytes(marks)
