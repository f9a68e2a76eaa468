import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import select

from tracewatch.traces.v1 import ingest_pb2 as pb
from tracewatch.traces.v1.ingest_pb2_grpc import IngestServiceServicer
from tracewatch_analytics.ingest.arrivals import Arrival, Delivery, Outcome
from tracewatch_analytics.ingest.intake import Intake
from tracewatch_analytics.ingest.native import parse_json, read_trace
from tracewatch_analytics.ingest.typed import as_native
from tracewatch_analytics.ingest.values import read_label
from tracewatch_analytics.ingest.warnings import find_warnings
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import TraceState, ledger
from tracewatch_common.access.callers import current_caller
from tracewatch_common.access.control import AccessControl
from tracewatch_common.errors import InvalidInput, explained
from tracewatch_common.guard import Context

MAX_BATCH_TRACES = 1000


@dataclass
class _Batch:
    project_id: str
    arrivals: list[Arrival] = field(default_factory=list)
    rejected: list[pb.RejectedTrace] = field(default_factory=list)
    warnings: list[pb.TraceWarning] = field(default_factory=list)
    # One for each trace sent; empty where it was rejected.
    trace_ids: list[str] = field(default_factory=list)
    accepted: int = 0

    @property
    def counts(self) -> dict[str, Any]:
        return {
            "accepted": self.accepted,
            "duplicates": len(self.arrivals) - self.accepted,
            "rejected": self.rejected,
            "warnings": self.warnings,
        }


class IngestServicer(IngestServiceServicer):
    def __init__(self, stores: Stores, intake: Intake, access: AccessControl) -> None:
        self._stores = stores
        self._intake = intake
        self._access = access

    async def IngestTrace(
        self, request: pb.IngestTraceRequest, context: Context
    ) -> pb.IngestTraceResponse:
        return pb.IngestTraceResponse(**await self._ingest_one(request.json))

    async def IngestEachTrace(
        self, request: pb.IngestEachTraceRequest, context: Context
    ) -> pb.IngestEachTraceResponse:
        async def result_of(body: bytes) -> pb.IngestResult:
            try:
                return pb.IngestResult(**await self._ingest_one(body))
            except Exception as error:
                refusal = explained(error, "IngestTrace")
                return pb.IngestResult(code=refusal.code.value[0], detail=str(refusal))

        results = await asyncio.gather(*map(result_of, request.json))
        return pb.IngestEachTraceResponse(results=results)

    async def IngestTraceBatch(
        self, request: pb.IngestTraceBatchRequest, context: Context
    ) -> pb.IngestTraceBatchResponse:
        body = request.json
        batch = await self._ingest(len(body), _ends_of(body), partial(_read_batch_body, body))
        return pb.IngestTraceBatchResponse(**batch.counts)

    async def SendTraces(
        self, request: pb.SendTracesRequest, context: Context
    ) -> pb.SendTracesResponse:
        read = partial(_read_batch, request.project_id, request.traces, convert=as_native)
        batch = await self._ingest(request.ByteSize(), request.project_id.encode(), read)
        return pb.SendTracesResponse(**batch.counts, trace_ids=batch.trace_ids)

    async def GetIngestStatus(
        self, request: pb.GetIngestStatusRequest, context: Context
    ) -> pb.GetIngestStatusResponse:
        query = select(ledger.c.position).where(
            ledger.c.project_id == request.project_id,
            ledger.c.trace_id == request.otel_trace_id,
            ledger.c.state != TraceState.ERASED,
        )
        async with self._stores.database.read() as connection:
            row = (await connection.execute(query)).first()
        status = pb.INGEST_STATUS_NOT_FOUND
        if row is not None:
            status = pb.INGEST_STATUS_READY if row.position else pb.INGEST_STATUS_ENQUEUED
        return pb.GetIngestStatusResponse(
            project_id=request.project_id, otel_trace_id=request.otel_trace_id, status=status
        )

    async def LookUpTraces(
        self, request: pb.LookUpTracesRequest, context: Context
    ) -> pb.LookUpTracesResponse:
        query = select(ledger.c.trace_id, ledger.c.state).where(
            ledger.c.project_id == request.project_id, ledger.c.trace_id.in_(request.trace_ids)
        )
        async with self._stores.database.read() as connection:
            rows = sorted((await connection.execute(query)).all())
        return pb.LookUpTracesResponse(
            stored=[row.trace_id for row in rows if row.state != TraceState.ERASED],
            deleted=[row.trace_id for row in rows if row.state == TraceState.ERASED],
        )

    async def _ingest_one(self, body: bytes) -> dict[str, Any]:
        batch = await self._ingest(len(body), _ends_of(body), partial(_read_single_body, body))
        if batch.rejected:
            raise InvalidInput(batch.rejected[0].detail)
        warnings = [warning.detail for warning in batch.warnings]
        notes = pb.IngestNotes(warnings=warnings) if warnings else None
        return {"trace_id": batch.trace_ids[0], "notes": notes}

    async def _ingest(self, size: int, naming: bytes, read: Callable[[datetime], _Batch]) -> _Batch:
        caller = current_caller.get()
        await self._intake.refuse_early(caller, naming)
        batch = await self._intake.read(size, partial(read, self._stores.clock()))
        await self._access.require_project(caller, batch.project_id)
        outcomes = await self._intake.store(Delivery(batch.project_id, caller, batch.arrivals))
        batch.accepted = outcomes.count(Outcome.ACCEPTED)
        return batch


def _ends_of(body: bytes) -> bytes:
    """A body's `project_id` is its first key or its last."""
    return body[:100] + body[-100:]


def _read_single_body(body: bytes, now: datetime) -> _Batch:
    project_id, trace = _open_body(body, "trace")
    return _read_batch(project_id, [trace], now)


def _read_batch_body(body: bytes, now: datetime) -> _Batch:
    project_id, traces = _open_body(body, "traces")
    if not isinstance(traces, list):
        raise InvalidInput("traces must be an array")
    return _read_batch(project_id, traces, now)


def _open_body(body: bytes, key: str) -> tuple[str, Any]:
    envelope = parse_json(body, "The body")
    if not isinstance(envelope, dict):
        raise InvalidInput(f"The body must be an object with project_id and {key}")
    project_id = read_label(envelope.get("project_id"))
    if project_id is None:
        raise InvalidInput("project_id is required")
    if envelope.get(key) is None:
        raise InvalidInput(f"{key} is required")
    return project_id, envelope[key]


def _read_batch(
    project_id: str,
    traces: Sequence[Any],
    now: datetime,
    convert: Callable[[Any], Any] = lambda sent: sent,
) -> _Batch:
    if len(traces) > MAX_BATCH_TRACES:
        raise InvalidInput(f"A batch may hold at most {MAX_BATCH_TRACES:,} traces")
    batch = _Batch(project_id)
    for index, sent in enumerate(traces):
        try:
            record = convert(sent)
            trace = read_trace(record, now)
        except InvalidInput as error:
            batch.rejected.append(pb.RejectedTrace(index=index, detail=str(error)))
            batch.trace_ids.append("")
        else:
            batch.arrivals.append(Arrival.of(trace, TraceState.WHOLE))
            batch.trace_ids.append(trace.id)
            for detail in find_warnings(record, trace, now):
                batch.warnings.append(pb.TraceWarning(index=index, detail=detail))
    return batch
