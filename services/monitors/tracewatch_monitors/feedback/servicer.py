from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from sqlalchemy import select

from tracewatch.monitors.v1 import feedback_pb2 as pb
from tracewatch.monitors.v1.feedback_pb2_grpc import FeedbackServiceServicer
from tracewatch_common.clock import to_timestamp
from tracewatch_common.guard import Context
from tracewatch_common.paging import page_size, read_cursor, split_page
from tracewatch_monitors.feedback.checking import Given, check_corrections
from tracewatch_monitors.feedback.corrections import NOT_UNDONE, record_corrections, undo_correction
from tracewatch_monitors.feedback.explaining import explain_inclusions
from tracewatch_monitors.feedback.outbox import deliver_now_or_later
from tracewatch_monitors.monitors.lookup import NamesMonitor, find_monitor, lock_monitor
from tracewatch_monitors.peers import OUTAGES, Peers
from tracewatch_monitors.results.standing import Answer
from tracewatch_monitors.store import AnyRow, Store
from tracewatch_monitors.tables import corrections, traces


class FeedbackServicer(FeedbackServiceServicer):
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._peers = peers

    async def CorrectTrace(
        self, request: pb.CorrectTraceRequest, context: Context
    ) -> pb.CorrectTraceResponse:
        (correction,) = await self._correct(request, [request])
        return pb.CorrectTraceResponse(correction=correction)

    async def CorrectTraces(
        self, request: pb.CorrectTracesRequest, context: Context
    ) -> pb.CorrectTracesResponse:
        return pb.CorrectTracesResponse(feedback=await self._correct(request, request.corrections))

    async def UndoCorrection(
        self, request: pb.UndoCorrectionRequest, context: Context
    ) -> pb.UndoCorrectionResponse:
        async with self._store.write() as write:
            monitor = await lock_monitor(write, request)
            await undo_correction(write, monitor, request.trace_id)
        await deliver_now_or_later(self._store, self._peers, monitor)
        return pb.UndoCorrectionResponse()

    async def ListFeedback(
        self, request: pb.ListFeedbackRequest, context: Context
    ) -> pb.ListFeedbackResponse:
        size = page_size(request)
        query = (
            select(corrections, traces.c.trace_id)
            .join_from(corrections, traces, traces.c.key == corrections.c.trace_key)
            .where(NOT_UNDONE, ~corrections.c.consumed)
            .order_by(corrections.c.revision.desc())
            .limit(size + 1)
        )
        if (before := read_cursor(request.cursor, int)) is not None:
            query = query.where(corrections.c.revision < before)
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
            rows = await connection.execute(query.where(corrections.c.monitor_key == monitor.key))
        page, next_cursor = split_page(rows.all(), size, lambda row: row.revision)
        feedback = [
            _to_message(
                monitor, row.trace_id, Answer(row.fits, row.occurrence), row.reason, row.created_at
            )
            for row in page
        ]
        if request.include_previews:
            with suppress(*OUTAGES):
                await self._add_previews(monitor.project_id, feedback)
        return pb.ListFeedbackResponse(feedback=feedback, next_cursor=next_cursor)

    async def _add_previews(self, project_id: str, feedback: list[pb.Correction]) -> None:
        headers = await self._peers.retained_traces(project_id, [c.trace_id for c in feedback])
        for correction in feedback:
            if header := headers.get(correction.trace_id):
                correction.input_preview = header.input_preview

    async def _correct(self, request: NamesMonitor, given: Iterable[Given]) -> list[pb.Correction]:
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
        checked = await check_corrections(
            self._peers, monitor.project_id, monitor.agent_name, monitor.kind, given
        )
        explained = await explain_inclusions(self._store, self._peers, monitor, checked)
        async with self._store.write() as write:
            await record_corrections(write, await lock_monitor(write, request), checked, explained)
        await deliver_now_or_later(self._store, self._peers, monitor)
        return [
            _to_message(monitor, each.trace.trace_id, each.answer, each.reason, write.now)
            for each in checked
        ]


def _to_message(
    monitor: AnyRow, trace_id: str, answer: Answer, reason: str | None, created_at: datetime
) -> pb.Correction:
    return pb.Correction(
        monitor_id=monitor.id,
        trace_id=trace_id,
        verdict=pb.VERDICT_INCLUDE if answer.fits else pb.VERDICT_EXCLUDE,
        occurrence=answer.occurrence,
        reason=reason,
        created_at=to_timestamp(created_at),
    )
