"""Lists the traces that fit a monitor."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch.monitors.v1 import results_pb2 as pb
from tracewatch.traces.v1.feed_pb2 import TraceHeader
from tracewatch_common.clock import to_microseconds
from tracewatch_common.paging import page_size, read_cursor, split_page
from tracewatch_monitors.results.pairs import of_result
from tracewatch_monitors.results.standing import SCORE_STEPS, Standing
from tracewatch_monitors.results.windows import read_window
from tracewatch_monitors.store import AnyRow
from tracewatch_monitors.tables import FITTING, corrections, explanations, results, traces


async def read_fits(
    connection: AsyncConnection,
    monitor_key: int,
    request: pb.ListMonitorTracesRequest,
    now: datetime,
) -> tuple[Sequence[AnyRow], str | None]:
    window, size = read_window(request, now), page_size(request)
    before = (window.end, 0)
    before = min(read_cursor(request.cursor, tuple[int, int]) or before, before)
    rows = await connection.execute(
        select(results, traces.c.trace_id, explanations.c.verdict, corrections.c.fits)
        .join_from(results, traces, traces.c.key == results.c.trace_key)
        .outerjoin(explanations, of_result(explanations))
        .outerjoin(corrections, of_result(corrections))
        .where(
            results.c.monitor_key == monitor_key,
            FITTING,
            traces.c.expires_at > to_microseconds(now),
        )
        .where(results.c.started_at >= window.start)
        .where(tuple_(results.c.started_at, results.c.trace_key) < before)
        .order_by(results.c.started_at.desc(), results.c.trace_key.desc())
        .limit(size + 1)
    )
    return split_page(rows.all(), size, lambda row: (row.started_at, row.trace_key))


def fit_to_message(row: AnyRow, header: TraceHeader) -> pb.MonitorTrace:
    message = to_monitor_trace(header, Verdict.FromString(row.verdict or b""))
    message.started_at.FromMicroseconds(row.started_at)
    message.source = pb.SOURCE_CORRECTION if row.fits else pb.SOURCE_MONITOR
    message.fits = True
    message.occurrence = row.standing == Standing.OCCURRENCE
    message.suspected = row.standing == Standing.SUSPECTED
    if row.score is None:
        message.ClearField("score")
    else:
        message.score = row.score / SCORE_STEPS
        message.judge_version = row.judge_version
    return message


def to_monitor_trace(header: TraceHeader, verdict: Verdict) -> pb.MonitorTrace:
    return pb.MonitorTrace(
        trace_id=header.trace_id,
        started_at=header.started_at,
        input_preview=header.input_preview,
        output_preview=header.output_preview,
        source=pb.SOURCE_MONITOR,
        fits=verdict.fits,
        score=verdict.score,
        occurrence=verdict.occurrence,
        suspected=verdict.suspected,
        evidence=verdict.evidence if verdict.HasField("evidence") else None,
    )
