"""Makes a record of each trace in the files. A trace in several parts waits for the last file."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from tracewatch_analytics.ingest.values import read_label
from tracewatch_cli.importing.formats import langfuse, langsmith
from tracewatch_cli.importing.parts import Found, Kind, Note, Part, Refusal, Row, dump
from tracewatch_cli.importing.reading import Problem, Value
from tracewatch_cli.importing.recognition import recognise
from tracewatch_cli.importing.report import Place, Report
from tracewatch_cli.importing.scratch import MAX_TRACE_MIB, Group, Occurrences, Spool
from tracewatch_cli.importing.span_trees import fill_starts, mark_root, rename_agent

JOINERS = {Kind.LANGFUSE: langfuse.join, Kind.LANGSMITH: langsmith.join}
NO_AGENT = "the trace names no agent: give it a name, or pass --agent"
TOO_DEEP = "its JSON is nested too deeply"
# What reading a value raises when it has a format's keys, and something else under them.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError)


class Piece(NamedTuple):
    """A native trace, or an entry of `resourceSpans` or `resourceLogs` with so many items."""

    place: Place
    json: bytes
    items: int = 1


@dataclass(slots=True)
class Record:
    # Empty for log records of no trace, and for an id that the server will refuse.
    trace_id: str
    native: Piece | None = None
    spans: Sequence[Piece] = ()
    logs: Sequence[Piece] = ()
    # The id and name under which release 0.1.0 stored each of its rows, as a trace of its own.
    strays: Sequence[tuple[str, str]] = ()
    # A line that could not be read may hold more of it.
    may_be_partial: bool = False

    @property
    def place(self) -> Place:
        return (self.native or (self.spans or self.logs)[0]).place

    @property
    def size(self) -> int:
        if self.native:
            return len(self.native.json)
        return sum(len(piece.json) for piece in (*self.spans, *self.logs))


class Collector:
    def __init__(self, report: Report, agent: str | None, *, find_strays: bool = False) -> None:
        self._report = report
        self._agent = agent
        self._find_strays = find_strays
        self._spool = Spool()
        self._has_unread = False

    def read(self, path: str, values: Iterable[Value | Problem]) -> Iterator[Record]:
        """Gives the traces that come whole, and keeps the parts of the others for `finish`."""
        place, rejected = Place(path, 0), self._report.rejected
        formats = self._report.formats.setdefault(path, {})
        with closing(Occurrences()) as equals:
            for value in values:
                if isinstance(value, Problem):
                    self._refuse(Place(path, value.line), value.reason)
                    continue
                try:
                    for form, row in recognise(value.content):
                        item = place.item + 1 if place.line == value.line else 1
                        place = Place(path, value.line, item)
                        if parts := self._convert(place, form.name, form.read(row)):
                            formats[form.name] = None
                            yield from self._take(place, row, parts, equals)
                except RecursionError:
                    self._refuse(Place(path, value.line), TOO_DEEP)
        if not formats and self._report.rejected == rejected:
            self._report.reject(Place(path, 1), "the file holds no traces")

    def finish(self) -> Iterator[Record]:
        may_be_partial = self._has_unread
        for group in self._spool.groups():
            place = Place(*group.items[0][0])
            try:
                record = self._join(place, group)
            except (*MISSHAPEN, RecursionError) as error:
                self._report.reject(place, f"the trace cannot be put together: {_explain(error)}")
                continue
            if record:
                record.strays = [stray for _, _, stray in group.items if stray]
                record.may_be_partial = may_be_partial
                yield record

    def close(self) -> None:
        self._spool.close()

    def _convert(self, place: Place, name: str, found: Found) -> list[Part]:
        try:
            outcomes = list(found)
        except MISSHAPEN as error:
            outcomes = [Refusal(f"it has keys of {name}, but not its shape: {_explain(error)}")]
        parts = []
        for each in outcomes:
            if isinstance(each, Part):
                parts.append(each)
            elif isinstance(each, Note):
                self._report.warn_once(place, each.text)
            else:
                self._refuse(place, each.reason)
        return parts

    def _take(
        self, place: Place, row: Row, parts: list[Part], equals: Occurrences
    ) -> Iterator[Record]:
        if parts[0].kind is Kind.WHOLE:
            if record := self._native(place, parts[0].content | {"id": _id_of(row, equals)}):
                yield record
            return
        stray = None
        if self._find_strays and (name := read_label(row.get("name"))):
            stray = read_label(_id_of(row, equals)), name
        for part in parts:
            if part.key:
                self._spool.add(part, (tuple(place), part.content, stray))
                stray = None
            else:
                yield Record("", logs=[_otlp_piece(place, part.content)])

    def _join(self, place: Place, group: Group) -> Record | None:
        if group.is_too_large:
            self._report.reject(place, f"its trace is over the limit of {MAX_TRACE_MIB} MiB")
            return None
        contents = [content for _, content, _ in group.items]
        if group.kind in JOINERS:
            found = JOINERS[group.kind](group.trace_id, contents)
            parts = self._convert(place, group.kind.name.title(), found)
            return self._native(place, parts[0].content) if parts else None
        if spans := [span for content in contents for span in content.get("spans", ())]:
            fill_starts(spans)
            if warning := mark_root(spans):
                self._report.warn_once(place, warning)
            if self._agent:
                rename_agent(contents, spans, self._agent)
        pieces: dict[bool, list[Piece]] = {True: [], False: []}
        for own_place, content, _ in group.items:
            pieces["spans" in content].append(_otlp_piece(Place(*own_place), content))
        return Record(group.trace_id, spans=pieces[True], logs=pieces[False])

    def _native(self, place: Place, trace: Row) -> Record | None:
        if self._agent:
            trace["name"] = self._agent
        elif trace.get("name") in (None, ""):
            self._report.reject(place, NO_AGENT)
            return None
        return Record(read_label(trace["id"]) or "", Piece(place, dump(trace)))

    def _refuse(self, place: Place, reason: str) -> None:
        self._has_unread = True
        self._report.reject(place, reason)


def _id_of(row: Row, equals: Occurrences) -> Any:
    """Without its own, one that is the same on every import. Equal rows are separate runs."""
    if row.get("id") not in (None, ""):
        return row["id"]
    digest = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:32]
    return f"{digest}-{equals.count(digest)}"


def _otlp_piece(place: Place, content: Row) -> Piece:
    scopes, signal = ("scopeSpans", "spans") if "spans" in content else ("scopeLogs", "logRecords")
    of_scope = {"scope": content["scope"], signal: content[signal]}
    entry = {"resource": content["resource"], scopes: [of_scope]}
    return Piece(place, dump(entry), len(content[signal]))


def _explain(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
