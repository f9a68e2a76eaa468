"""Records corrections and undos. The caller holds the monitor's lock."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sqlalchemy import bindparam, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch_common.database import upsert
from tracewatch_monitors.feedback.checking import Checked
from tracewatch_monitors.results.explanations import save_explanations
from tracewatch_monitors.results.ledger import apply_changes, load_results
from tracewatch_monitors.results.pairs import Pair, among
from tracewatch_monitors.results.standing import (
    Answer,
    Change,
    Result,
    Standing,
    corrected_standing,
)
from tracewatch_monitors.results.traces import find_trace_keys, register_traces
from tracewatch_monitors.store import AnyRow, Write, replacing
from tracewatch_monitors.tables import corrections, monitors

NOT_UNDONE = corrections.c.fits.is_not(None)


async def record_corrections(
    write: Write, monitor: AnyRow, checked: Sequence[Checked], explained: Mapping[str, Verdict]
) -> None:
    """`explained` has the judge's words on included traces that it had not explained before."""
    if not checked:
        return
    connection = write.connection
    traces = await register_traces(connection, monitor.project_id, [c.trace for c in checked])
    present = await load_results(connection, [monitor.key], [t.key for t in traces.values()])
    changes, revisions = [], []
    for correction in checked:
        trace = traces[correction.trace.trace_id]
        before = present.get((monitor.key, trace.key))
        result = before or Result(
            monitor.key, trace.key, trace.started_at, trace.deployment_key, Standing.UNSEEN
        )
        standing = corrected_standing(result.judged, correction.answer)
        changes.append(Change(before, result._replace(standing=standing)))
        revisions.append((trace.key, *correction.answer, correction.reason))
    await _save_revisions(write, monitor, revisions)
    await save_explanations(
        connection, ((monitor.key, traces[key], verdict) for key, verdict in explained.items())
    )
    await apply_changes(write, changes)


async def undo_correction(write: Write, monitor: AnyRow, trace_id: str) -> None:
    keys = (await find_trace_keys(write.connection, monitor.project_id, [trace_id])).values()
    if not await load_answers(write.connection, [monitor.key], keys):
        return
    (before,) = (await load_results(write.connection, [monitor.key], keys)).values()
    await _save_revisions(write, monitor, [(before.trace_key, None, None, None)])
    await apply_changes(write, [Change(before, before._replace(standing=before.judged))])


async def consume_corrections(write: Write, monitor: AnyRow, revisions: Iterable[int]) -> None:
    """A correction that was replaced or undone since the run began has another revision by now."""
    if used := [{"used": revision} for revision in revisions]:
        await write.connection.execute(
            update(corrections)
            .where(corrections.c.monitor_key == monitor.key)
            .where(corrections.c.revision == bindparam("used"))
            .values(consumed=True, reason=None),
            used,
        )


async def load_answers(
    connection: AsyncConnection, monitor_keys: Collection[int], trace_keys: Collection[int]
) -> dict[Pair, Answer]:
    if not monitor_keys:
        return {}
    rows = await connection.execute(
        select(corrections).where(among(corrections, monitor_keys, trace_keys), NOT_UNDONE)
    )
    return {(row.monitor_key, row.trace_key): Answer(row.fits, row.occurrence) for row in rows}


async def _save_revisions(
    write: Write,
    monitor: AnyRow,
    revisions: Sequence[tuple[int, bool | None, bool | None, str | None]],
) -> None:
    rows = [
        {
            "monitor_key": monitor.key,
            "trace_key": trace_key,
            "revision": revision,
            "fits": fits,
            "occurrence": occurrence,
            "reason": reason,
            "created_at": write.now,
            "delivered": False,
            "consumed": False,
        }
        for revision, (trace_key, fits, occurrence, reason) in enumerate(
            revisions, start=monitor.revision + 1
        )
    ]
    await write.connection.execute(replacing(upsert(write.connection, corrections)), rows)
    await write.connection.execute(
        update(monitors)
        .where(monitors.c.key == monitor.key)
        .values(revision=monitor.revision + len(rows))
    )
