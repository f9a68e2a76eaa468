"""Decides exactly whether more spans fit in a trace that the ledger takes to be full.

The ledger adds up whatever arrives, repeats too, since knowing a repeat takes the whole trace.
"""

import asyncio
from collections import deque
from dataclasses import replace

import msgspec

from tracewatch_analytics.ingest.arrivals import MAX_TRACE_MIB, Arrival, Delivery, Outcome, Recount
from tracewatch_analytics.ingest.intake import Intake
from tracewatch_analytics.otlp.assembly import assemble
from tracewatch_analytics.otlp.export import arrival_of
from tracewatch_analytics.otlp.merging import complete, merge
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import TraceState
from tracewatch_analytics.traces.documents import read_every_part
from tracewatch_analytics.traces.opening import decode_current
from tracewatch_analytics.traces.trace import MAX_SPANS, Log, Span, Trace, encode_document

REMEMBERED_FULL_TRACES = 100


class TraceLimits:
    def __init__(self, stores: Stores, intake: Intake) -> None:
        self._stores = stores
        self._intake = intake
        # A whole trace may take hundreds of megabytes to read.
        self._one_at_a_time = asyncio.Lock()
        self._full: deque[tuple[str, str]] = deque(maxlen=REMEMBERED_FULL_TRACES)

    async def store(self, delivery: Delivery) -> int:
        """Stores all that fits, and says how many spans or log records did not."""
        outcomes = await self._intake.store(delivery)
        refused = 0
        for arrival, outcome in zip(delivery.arrivals, outcomes, strict=True):
            if outcome is Outcome.TRACE_FULL:
                async with self._one_at_a_time:
                    admitted, left_out = await self._admit(delivery.project_id, arrival)
                    await self._intake.store(
                        replace(delivery, arrivals=[admitted] if admitted else [])
                    )
                refused += left_out
        return refused

    async def _admit(self, project_id: str, arrival: Arrival) -> tuple[Arrival | None, int]:
        """Gives what is new in the arrival and fits, and how many of its records do not fit."""
        key = project_id, arrival.trace_id
        if key in self._full and arrival.state is not TraceState.ROOTED:
            return None, arrival.record_count
        parts = await read_every_part(self._stores, *key)
        admitted, refused = await asyncio.to_thread(_fit, parts, arrival)
        if refused and admitted is None:
            self._full.append(key)
        return admitted, refused


def _fit(documents: list[bytes], arrival: Arrival) -> tuple[Arrival | None, int]:
    """A trace's root always fits, as without it the run has no outcome."""
    sent = decode_current(arrival.document)
    known = merge([decode_current(each) for each in documents]) if documents else None
    spans = {span.id: span for span in known.spans} if known else {}
    log_ids = {log.id for log in known.logs} if known else set()
    count, size = len(spans), len(encode_document(known)) if known else 0
    root_id = None if known and known.root_span_id else sent.root_span_id
    kept: list[Span | Log] = []
    refused = 0
    records: list[Span | Log] = [*sent.spans, *(log for log in sent.logs if log.id not in log_ids)]
    for record in records:
        stored = spans.get(record.id)
        if stored is not None and isinstance(record, Span) and complete(stored, record) == stored:
            continue
        is_new_span = isinstance(record, Span) and stored is None
        weight = len(msgspec.json.encode(record))
        fits = count + is_new_span <= MAX_SPANS and size + weight <= MAX_TRACE_MIB << 20
        if fits or record.id == root_id:
            kept.append(record)
            count, size = count + is_new_span, size + weight
        else:
            refused += 1
    if not kept:
        return None, refused
    return replace(arrival_of(_of_records(sent, kept)), recount=Recount(count, size)), refused


def _of_records(sent: Trace, records: list[Span | Log]) -> Trace:
    spans = [record for record in records if isinstance(record, Span)]
    return assemble(sent.id, spans, sent.metadata, [r for r in records if isinstance(r, Log)])
