"""Reads single values as senders really write them. One that cannot be read is unknown."""

import json
import re
from typing import Any

import msgspec

from tracewatch_analytics.ingest.attachments import without_attached_values, without_attachments
from tracewatch_common.errors import InvalidInput

MAX_DEPTH = 200
TOO_DEEP = f"JSON may be nested at most {MAX_DEPTH} deep"
# Far beyond any real call, and small enough that sums over years of calls fit 64 bits.
MAX_NUMBER = 10**12

_SURROGATE = re.compile("[\ud800-\udfff]")


def read_content(value: Any, depth: int = MAX_DEPTH, key: str = "") -> Any:
    """Any JSON, made fit to store: valid Unicode, without attachments, and of bounded depth."""
    kind = type(value)
    if kind is str:
        return without_attachments(_valid_unicode(value), key)
    if kind is not dict and kind is not list:
        return value
    if depth == 0:
        raise InvalidInput(TOO_DEEP)
    if kind is list:
        return [read_content(item, depth - 1, key) for item in value]
    read = {
        _valid_unicode(name): _read_member(item, depth - 1, name) for name, item in value.items()
    }
    return without_attached_values(read, key)


def _read_member(value: Any, depth: int, key: str) -> Any:
    """Its object looks for attachments in a text, since the keys beside it say what it is."""
    return _valid_unicode(value) if type(value) is str else read_content(value, depth, key)


def unfold_json(value: Any, openings: tuple[str, ...] = ("{", "[")) -> Any:
    """Conventions put JSON in strings. Text that does not open like it stays as it is."""
    if type(value) is not str or not value.startswith(openings):
        return value
    try:
        parsed = msgspec.json.decode(value)
        may_be_too_deep = value.count("{") + value.count("[") > MAX_DEPTH
        return read_content(parsed) if may_be_too_deep else parsed
    except msgspec.DecodeError:
        return _unfold_pythons_json(value)
    except (RecursionError, InvalidInput):
        return value


def _unfold_pythons_json(text: str) -> Any:
    """Python writes NaN and half an emoji into JSON, and only its own slower parser takes them."""
    try:
        return read_content(json.loads(text, parse_constant=str))
    except (ValueError, RecursionError, InvalidInput):
        return text


def read_label(value: Any) -> str | None:
    """An id or a name. PostgreSQL's text cannot hold NUL."""
    if type(value) is str:
        return _valid_unicode(value).replace("\0", "\ufffd") or None
    if type(value) is float and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (int, float) else None


def read_number(value: Any) -> float | None:
    """A duration or a count, which is never negative."""
    if type(value) is str:
        try:
            value = float(value)
        except ValueError:
            return None
    return float(value) if type(value) in (int, float) and 0 <= value <= MAX_NUMBER else None


def read_count(value: Any) -> int | None:
    if type(value) is int and 0 <= value <= MAX_NUMBER:
        return value
    number = None if value is None else read_number(value)
    return None if number is None else round(number)


def _valid_unicode(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
