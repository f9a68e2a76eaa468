"""Sends records in batches. Any of them may be sent again, as the server counts each once."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from tracewatch_cli.client import Client
from tracewatch_cli.importing.parts import dump
from tracewatch_cli.importing.records import Piece, Record
from tracewatch_cli.importing.report import Report
from tracewatch_common.errors import InvalidInput, TooLarge, Unavailable

Item = TypeVar("Item")

MAX_BATCH_RECORDS = 1000
MAX_BATCH_BYTES = 4 * 1024 * 1024
# Other requests than those that carry traces may hold 2 MiB.
MAX_ID_BYTES = 1024 * 1024
# Two minutes in all: enough for a restart, or for a full inbox to drain.
RETRY_PAUSES_SECONDS = (0.25, 0.5, 1, 2, 4, *[5] * 22)
JSON_CONTENT = {"Content-Type": "application/json"}


class Signal(NamedTuple):
    path: str
    list_key: bytes
    rejected_key: str


SPANS = Signal("/v1/traces", b"resourceSpans", "rejectedSpans")
LOGS = Signal("/v1/logs", b"resourceLogs", "rejectedLogRecords")


class Taken(NamedTuple):
    stored: set[str]
    deleted: set[str]


class Sender:
    def __init__(
        self,
        client: Client,
        project_id: str,
        report: Report,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._client = client
        self._report = report
        self._sleep = sleep
        self.project_id = project_id

    def send(self, records: Iterable[Record]) -> None:
        for batch in record_batches(records):
            self.send_batch(batch)

    def send_batch(self, batch: Sequence[Record], replaced: Collection[str] = ()) -> None:
        """`replaced` has the ids that have just been freed."""
        new = self._send_traces(batch) if batch[0].native else self._send_otlp(batch)
        self._report.replaced += min(new, len(replaced))
        self._report.new += max(new - len(replaced), 0)

    def look_up(self, trace_ids: Iterable[str]) -> Taken:
        taken = Taken(set(), set())
        for some in id_batches(trace_ids, MAX_BATCH_RECORDS):
            body = {"project_id": self.project_id, "trace_ids": some}
            answer = self.call("POST", "/traces/ingest-status", json=body)
            taken.stored.update(answer["stored"])
            taken.deleted.update(answer["deleted"])
        return taken

    def call(self, verb: str, path: str, **options: Any) -> Any:
        for pause in RETRY_PAUSES_SECONDS:
            try:
                return self._client.call(verb, path, **options)
            except Unavailable:
                self._sleep(pause)
        return self._client.call(verb, path, **options)

    def _send_traces(self, batch: Sequence[Record]) -> int:
        """Gives the number that were new."""
        traces = b",".join(record.native.json for record in batch if record.native)
        body = b'{"project_id":%b,"traces":[%b]}' % (json.dumps(self.project_id).encode(), traces)
        try:
            answer = self.call("POST", "/traces/ingest-batch", content=body, headers=JSON_CONTENT)
        except (InvalidInput, TooLarge) as refusal:
            if len(batch) > 1:
                return sum(map(self._send_traces, _halves(batch)))
            self._report.reject(batch[0].place, str(refusal))
            return 0
        for each in answer["warnings"]:
            self._report.warn(batch[each["index"]].place, each["detail"])
        for each in answer["rejected"]:
            self._report.reject(batch[each["index"]].place, each["detail"])
        if answer["duplicates"]:
            rejected = {each["index"] for each in answer["rejected"]}
            valid = [record for index, record in enumerate(batch) if index not in rejected]
            kept = self._without_deleted(valid, self.look_up(record.trace_id for record in valid))
            self._report.duplicates += answer["duplicates"] - (len(valid) - len(kept))
        return int(answer["accepted"])

    def _send_otlp(self, batch: Sequence[Record]) -> int:
        """OTLP's answer does not tell a new trace from a repeated or a deleted one."""
        taken = self.look_up(record.trace_id for record in batch)
        kept = self._without_deleted(batch, taken)
        # Logs go first, so that a trace is not judged before its text is there.
        self._report.logs += self._send_pieces(LOGS, [p for record in kept for p in record.logs])
        pieces = [piece for record in kept for piece in record.spans]
        accepted = self._send_pieces(SPANS, pieces)
        self._report.spans += accepted
        sent = {record.trace_id for record in kept if record.spans}
        if accepted < sum(piece.items for piece in pieces):
            sent = self.look_up(sent).stored
        self._report.duplicates += len(sent & taken.stored)
        return len(sent - taken.stored)

    def _without_deleted(self, batch: Sequence[Record], taken: Taken) -> list[Record]:
        for record in batch:
            if record.trace_id in taken.deleted:
                self._report.deleted += 1
                text = f"the trace {record.trace_id} was deleted; only --replace stores it again"
                self._report.say(record.place, text)
        return [record for record in batch if record.trace_id not in taken.deleted]

    def _send_pieces(self, signal: Signal, pieces: Sequence[Piece]) -> int:
        """Gives the number of spans or log records that were accepted."""
        requests = batches(pieces, lambda piece: len(piece.json), most_items=len(pieces))
        return sum(self._export(signal, request) for request in requests)

    def _export(self, signal: Signal, pieces: Sequence[Piece]) -> int:
        body = b'{"%b":[%b]}' % (signal.list_key, b",".join(piece.json for piece in pieces))
        headers = JSON_CONTENT | {"x-project-id": self.project_id}
        count = sum(piece.items for piece in pieces)
        try:
            answer = self.call("POST", signal.path, content=body, headers=headers)
            partial = (answer or {}).get("partialSuccess") or {}
            rejected, reason = int(partial.get(signal.rejected_key, 0)), partial.get("errorMessage")
        except (InvalidInput, TooLarge) as refusal:
            rejected, reason = count, str(refusal)
        if rejected and len(pieces) > 1:
            return sum(self._export(signal, half) for half in _halves(pieces))
        if rejected:
            self._report.reject(pieces[0].place, str(reason))
        return count - rejected


def record_batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    for _, of_one_kind in groupby(records, key=lambda record: record.native is None):
        yield from batches(of_one_kind, lambda record: record.size)


def id_batches(trace_ids: Iterable[str], most_ids: int) -> Iterator[list[str]]:
    return batches(filter(None, trace_ids), lambda id_: len(dump(id_)), most_ids, MAX_ID_BYTES)


def batches(
    items: Iterable[Item],
    size_of: Callable[[Item], int],
    most_items: int = MAX_BATCH_RECORDS,
    most_bytes: int = MAX_BATCH_BYTES,
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        own_size = size_of(item)
        if batch and (len(batch) == most_items or size + own_size > most_bytes):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += own_size
    if batch:
        yield batch


def _halves(batch: Sequence[Item]) -> tuple[Sequence[Item], Sequence[Item]]:
    """Sending them apart finds the lines that an answer about the whole batch does not name."""
    middle = len(batch) // 2
    return batch[:middle], batch[middle:]
