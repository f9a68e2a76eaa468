"""The one way to change results, which keeps counters and issues in step with them."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_monitors.alerts.tables import rate_alerts
from tracewatch_monitors.issues.filing import assign_issues, recount_issues
from tracewatch_monitors.results.counters import update_counters
from tracewatch_monitors.results.pairs import Pair, among, delete_pairs
from tracewatch_monitors.results.standing import Change, Result
from tracewatch_monitors.store import Write, bulk_upsert, replacing
from tracewatch_monitors.tables import results

_save = bulk_upsert(results, replacing)


async def load_results(
    connection: AsyncConnection, monitor_keys: Collection[int], trace_keys: Collection[int]
) -> dict[Pair, Result]:
    rows = await connection.execute(select(results).where(among(results, monitor_keys, trace_keys)))
    return {(row.monitor_key, row.trace_key): Result(*row) for row in rows}


async def apply_changes(write: Write, changes: Sequence[Change]) -> None:
    """The caller holds the monitors' locks, and has saved the explanations of the new results."""
    changes, new_issues = await assign_issues(write, changes)
    await _save(write.connection, [after for _, after in changes if after])
    erased = [before[:2] for before, after in changes if before and not after]
    await delete_pairs(write.connection, results, erased)
    await update_counters(write.connection, changes)
    await recount_issues(write, changes, new_issues)
    write.leaves_work_in(rate_alerts)
