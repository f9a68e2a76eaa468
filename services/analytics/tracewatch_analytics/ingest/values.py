"""Reads single values as senders really write them. One that cannot be read is unknown."""

import re
from typing import Any

from tracewatch_common.errors import InvalidInput

MAX_DEPTH = 200
TOO_DEEP = f"JSON may be nested at most {MAX_DEPTH} deep"
# Far beyond any real call, and small enough that sums over years of calls fit 64 bits.
MAX_NUMBER = 10**12

MIN_BLOB_CHARACTERS = 4096
# Inside JSON that is itself in a string, a slash may be escaped.
_DATA_URL = re.compile(
    r"data:([\w.+/\\-]{0,100}+)(?:;[\w.+=-]{1,100}){0,5}?;base64,"
    r"((?:[A-Za-z0-9+/=_-]++|\\/|(?<=[A-Za-z0-9+/]{64})\r?\n)*+)"
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_content(value: Any, depth: int = MAX_DEPTH) -> Any:
    """Any JSON, made fit to store: valid Unicode, without blobs, and of bounded depth."""
    kind = type(value)
    if kind is str:
        return without_blobs(_valid_unicode(value))
    if kind is not dict and kind is not list:
        return value
    if depth == 0:
        raise InvalidInput(TOO_DEEP)
    if kind is list:
        return [read_content(item, depth - 1) for item in value]
    return {_valid_unicode(key): read_content(item, depth - 1) for key, item in value.items()}


def without_blobs(text: str) -> str:
    if len(text) < MIN_BLOB_CHARACTERS or ";base64," not in text:
        return text
    return _DATA_URL.sub(_replace_blob, text)


def blob_marker(media_type: str, size: int) -> str:
    return f"[{media_type} of {size:,} bytes, not stored]"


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


def _replace_blob(url: re.Match[str]) -> str:
    characters = url.end(2) - url.start(2)
    if characters < MIN_BLOB_CHARACTERS:
        return url[0]
    return blob_marker(url[1] or "data", characters * 3 // 4)
