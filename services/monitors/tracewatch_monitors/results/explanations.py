"""The quotes that explain a result. They are kept no longer than their trace."""

from collections.abc import Collection, Iterable

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch_monitors.results.pairs import Pair, among
from tracewatch_monitors.results.traces import Trace
from tracewatch_monitors.store import bulk_upsert, replacing
from tracewatch_monitors.tables import explanations

_save = bulk_upsert(explanations, replacing)


async def save_explanations(
    connection: AsyncConnection, explained: Iterable[tuple[int, Trace, Verdict]]
) -> None:
    rows = [
        (monitor_key, trace.key, trace.expires_at, verdict.SerializeToString())
        for monitor_key, trace, verdict in explained
    ]
    await _save(connection, rows)


async def load_explanations(
    connection: AsyncConnection, pairs: Collection[Pair]
) -> dict[Pair, Verdict]:
    wanted = among(explanations, {pair[0] for pair in pairs}, {pair[1] for pair in pairs})
    rows = await connection.execute(select(explanations).where(wanted))
    return {(row.monitor_key, row.trace_key): Verdict.FromString(row.verdict) for row in rows}
