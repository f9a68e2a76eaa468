"""Sends records in batches. Any of them may be sent again, as the server counts each once."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tracewatch_cli.client import Client
from tracewatch_cli.importing.reading import Problem
from tracewatch_cli.importing.records import Record
from tracewatch_common.errors import InvalidInput, TooLarge, Unavailable

MAX_BATCH_RECORDS = 1000
MAX_BATCH_BYTES = 4 * 1024 * 1024
# Two minutes in all: enough for a restart, or for a full inbox to drain.
RETRY_PAUSES_SECONDS = (0.25, 0.5, 1, 2, 4, *[5] * 22)
JSON_CONTENT = {"Content-Type": "application/json"}


@dataclass
class Tally:
    traces: int = 0
    duplicates: int = 0
    otlp_spans: int = 0
    problems: int = 0


class Sender:
    def __init__(
        self, client: Client, project_id: str, sleep: Callable[[float], None] = time.sleep
    ) -> None:
        self._client = client
        self._project_id = project_id
        self._sleep = sleep
        self.tally = Tally()

    def send(self, records: Iterable[Record | Problem]) -> Iterator[Problem]:
        """Gives what did not go in, as it is found."""
        for batch in _batches(records):
            for problem in [batch] if isinstance(batch, Problem) else self._send_batch(batch):
                self.tally.problems += 1
                yield problem

    def _send_batch(self, batch: Sequence[Record]) -> list[Problem]:
        try:
            return self._send_spans(batch) if batch[0].is_otlp else self._send_traces(batch)
        except (InvalidInput, TooLarge) as refusal:
            if len(batch) == 1:
                return [batch[0].problem(str(refusal))]
            return self._send_in_halves(batch)

    def _send_in_halves(self, batch: Sequence[Record]) -> list[Problem]:
        """Finds the lines that an answer about the whole batch does not name."""
        middle = len(batch) // 2
        return self._send_batch(batch[:middle]) + self._send_batch(batch[middle:])

    def _send_traces(self, batch: Sequence[Record]) -> list[Problem]:
        project_id = json.dumps(self._project_id).encode()
        body = b'{"project_id":%b,"traces":[%b]}' % (project_id, _joined(batch))
        answer = self._post("/traces/ingest-batch", body, JSON_CONTENT)
        self.tally.traces += answer["accepted"]
        self.tally.duplicates += answer["duplicates"]
        return [batch[each["index"]].problem(each["detail"]) for each in answer["rejected"]]

    def _send_spans(self, batch: Sequence[Record]) -> list[Problem]:
        body = b'{"resourceSpans":[%b]}' % _joined(batch)
        answer = self._post("/v1/traces", body, JSON_CONTENT | {"x-project-id": self._project_id})
        partial = (answer or {}).get("partialSuccess") or {}
        rejected = int(partial.get("rejectedSpans", 0))
        if rejected and len(batch) > 1:
            return self._send_in_halves(batch)
        self.tally.otlp_spans += sum(record.otlp_spans for record in batch) - rejected
        return [batch[0].problem(partial["errorMessage"])] if rejected else []

    def _post(self, path: str, body: bytes, headers: dict[str, str]) -> Any:
        for pause in RETRY_PAUSES_SECONDS:
            try:
                return self._client.call("POST", path, content=body, headers=headers)
            except Unavailable:
                self._sleep(pause)
        return self._client.call("POST", path, content=body, headers=headers)


def _batches(records: Iterable[Record | Problem]) -> Iterator[list[Record] | Problem]:
    batch: list[Record] = []
    size = 0
    for record in records:
        if isinstance(record, Problem):
            yield record
            continue
        is_full = len(batch) == MAX_BATCH_RECORDS or size + len(record.json) > MAX_BATCH_BYTES
        if batch and (is_full or record.is_otlp != batch[0].is_otlp):
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += len(record.json)
    if batch:
        yield batch


def _joined(batch: Sequence[Record]) -> bytes:
    return b",".join(record.json for record in batch)
