"""What a format makes of one value of a file."""

import json
import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

Row = dict[str, Any]

MAX_KEYS_NAMED = 15
MAX_KEY_CHARACTERS = 50


class Kind(IntEnum):
    """Says how the parts of one trace are put together."""

    WHOLE = 1
    OTLP = 2
    LANGFUSE = 3
    LANGSMITH = 4


class Part(NamedTuple):
    kind: Kind
    # The trace's id. With `above`, the part's own, and the trace is the top of that chain.
    key: str
    content: Row
    above: str | None = None


class Note(NamedTuple):
    """A warning. The same text is printed once for a file."""

    text: str


class Refusal(NamedTuple):
    reason: str


Found = Iterator[Part | Note | Refusal]


def in_any_case(row: Row) -> Row:
    """One product writes `traceId`, `trace_id` or `TraceID`, by the way that it is asked."""
    return {plain_key(key): value for key, value in row.items()}


def plain_key(key: str) -> str:
    return key.lower().replace("_", "")


def is_given(value: Any) -> bool:
    return value is not None and value not in ("", [], {})


def is_nan(value: Any) -> bool:
    return type(value) is float and math.isnan(value)


def first_given(row: Row, *keys: str) -> Any:
    return next((row[key] for key in keys if is_given(row.get(key))), None)


def only_given(row: Row) -> Row:
    return {key: value for key, value in row.items() if is_given(value)}


def dig(value: Any, *path: str | int) -> Any:
    """None where the path leads nowhere."""
    try:
        for step in path:
            value = value[step]
    except (KeyError, IndexError, TypeError):
        return None
    return value


def unfold(value: Any, openings: str = "{[") -> Any:
    """Exports put JSON in strings. Text that does not open like it stays as it is."""
    if isinstance(value, str) and value.startswith(tuple(openings)):
        with suppress(ValueError):
            return json.loads(value)
    return value


def name_keys(keys: Collection[str]) -> str:
    named = [repr(key[:MAX_KEY_CHARACTERS]) for key in islice(keys, MAX_KEYS_NAMED)]
    return ", ".join(named + ["..."] * (len(keys) > MAX_KEYS_NAMED))


def unknown_shape(keys: Collection[str]) -> Refusal:
    named = f"its keys are {name_keys(keys)}" if keys else "it has no keys"
    return Refusal(f"it is in no format that import reads; {named}")


def dump(content: Any) -> bytes:
    # Half an emoji cannot be UTF-8, and its backslash form is valid JSON.
    return _encode(content).encode(errors="backslashreplace")


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
