"""What to send for each value of a file: traces, or OpenTelemetry spans."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from tracewatch_cli.importing.reading import Problem, Value


@dataclass(frozen=True)
class Record:
    line: int
    # One trace, or for OTLP one entry of `resourceSpans`.
    json: bytes
    is_otlp: bool = False
    otlp_spans: int = 0
    place_in_line: int = 1

    def problem(self, reason: str) -> Problem:
        place = f" (item {self.place_in_line:,} of this line)" if self.place_in_line > 1 else ""
        return Problem(self.line, reason + place)


def to_records(values: Iterable[Value | Problem]) -> Iterator[Record | Problem]:
    for _, of_line in groupby(_unpack_all(values), key=lambda each: each.line):
        for place, each in enumerate(of_line, start=1):
            yield replace(each, place_in_line=place) if isinstance(each, Record) else each


def _unpack_all(values: Iterable[Value | Problem]) -> Iterator[Record | Problem]:
    with closing(_ContentIds()) as ids:
        for value in values:
            if isinstance(value, Problem):
                yield value
                continue
            try:
                yield from _unpack(value.line, value.content, ids)
            except RecursionError:
                yield Problem(value.line, "its JSON is nested too deeply")


class _ContentIds:
    """Ids for traces without one, the same on every import.

    Equal traces in one file are separate runs, so the id also holds how many came before.
    """

    def __init__(self) -> None:
        # A nameless database spills to a temporary file, which keeps memory bounded.
        self._seen = sqlite3.connect("")
        self._seen.execute("CREATE TABLE seen (digest TEXT PRIMARY KEY, times INT) WITHOUT ROWID")

    def next_for(self, trace: Any) -> str:
        digest = hashlib.sha256(json.dumps(trace, sort_keys=True).encode()).hexdigest()[:32]
        (times,) = self._seen.execute(
            "INSERT INTO seen VALUES (?, 1) "
            "ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times",
            [digest],
        ).fetchone()
        return f"{digest}-{times}"

    def close(self) -> None:
        self._seen.close()


def _unpack(line: int, content: Any, ids: _ContentIds) -> Iterator[Record | Problem]:
    match content:
        case {"resourceSpans": list(resources)}:
            for each in resources:
                yield Record(line, _dump(each), is_otlp=True, otlp_spans=_count_spans(each))
        case {"trace": dict(trace)} if "name" not in content:
            yield from _unpack(line, trace, ids)
        case {"traces": list(traces)} if "name" not in content:
            yield from _unpack(line, traces, ids)
        case list(items):
            for item in items:
                yield from _unpack(line, item, ids)
        case dict(trace):
            if trace.get("id") in (None, ""):
                trace["id"] = ids.next_for(trace)
            yield Record(line, _dump(trace))
        case _:
            yield Problem(line, "a trace must be a JSON object")


def _count_spans(resource: Any) -> int:
    try:
        return sum(len(scope.get("spans") or ()) for scope in resource["scopeSpans"])
    except (AttributeError, KeyError, TypeError):
        # What is wrong with it, the server says.
        return 0


def _dump(content: Any) -> bytes:
    # Half an emoji cannot be UTF-8, and its backslash form is valid JSON.
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")
