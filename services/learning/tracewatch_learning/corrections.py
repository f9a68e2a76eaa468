"""Users' corrections, kept by revision so that their order of arrival cannot matter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.judge_pb2 import CorrectionRevision
from tracewatch_common.database import upsert
from tracewatch_learning.tables import Row, corrections, examples

_later = corrections.alias("later")
_is_later = (
    (_later.c.monitor_id == corrections.c.monitor_id)
    & (_later.c.trace_id == corrections.c.trace_id)
    & (_later.c.revision > corrections.c.revision)
)
IS_ACTIVE = corrections.c.fits.is_not(None) & ~exists().where(_is_later)


@dataclass(frozen=True, slots=True)
class Feedback:
    """What a judge is to be learned from."""

    answers: list[Row]  # Oldest first.
    new: list[Row]  # The corrections, and the undos of learned ones, that no run has consumed.


async def record(
    connection: AsyncConnection,
    monitor_id: str,
    revisions: Sequence[CorrectionRevision],
    now: datetime,
    *,
    learned: bool = False,
) -> None:
    if not revisions:
        return
    await connection.execute(
        upsert(connection, examples).on_conflict_do_nothing(),
        [{"monitor_id": monitor_id, "trace_id": revision.trace_id} for revision in revisions],
    )
    await connection.execute(
        upsert(connection, corrections).on_conflict_do_nothing(),
        [
            {
                "monitor_id": monitor_id,
                "trace_id": revision.trace_id,
                "revision": revision.revision,
                "fits": revision.fits if revision.HasField("fits") else None,
                "occurrence": revision.occurrence if revision.HasField("occurrence") else None,
                "reason": revision.reason,
                "recorded_at": now,
                "learned": learned,
            }
            for revision in revisions
        ],
    )


async def hand_to_run(connection: AsyncConnection, monitor_id: str, run_id: str) -> None:
    await connection.execute(
        update(corrections)
        .where(corrections.c.monitor_id == monitor_id, ~corrections.c.consumed)
        .values(run_id=run_id)
    )


async def read_feedback(
    connection: AsyncConnection, monitor_id: str, run_id: str | None = None
) -> Feedback:
    """What the judge has learned so far and, for a run, what existed when that started."""
    wanted: ColumnElement[bool] = corrections.c.learned
    if run_id is not None:
        wanted |= corrections.c.run_id == run_id
    found = await connection.execute(
        select(corrections).where(corrections.c.monitor_id == monitor_id, wanted)
    )
    rows = found.all()
    taught = {row.trace_id for row in _newest(r for r in rows if r.learned) if row.fits is not None}
    newest = sorted(_newest(rows), key=lambda row: (row.recorded_at, row.revision, row.trace_id))
    return Feedback(
        answers=[row for row in newest if row.fits is not None],
        new=[r for r in newest if not r.consumed and (r.fits is not None or r.trace_id in taught)],
    )


async def consume(connection: AsyncConnection, monitor_id: str, run_id: str) -> None:
    """An undo stays, so that a late copy of what it undid is known to be old."""
    of_monitor = corrections.c.monitor_id == monitor_id
    await connection.execute(
        update(corrections)
        .where(of_monitor, corrections.c.run_id == run_id)
        .values(learned=True, consumed=True, reason="")
    )
    await connection.execute(
        delete(corrections).where(of_monitor, exists().where(_is_later, _later.c.consumed))
    )


async def corrected_traces(connection: AsyncConnection, monitor_id: str) -> set[str]:
    return set(
        await connection.scalars(
            select(corrections.c.trace_id).where(corrections.c.monitor_id == monitor_id, IS_ACTIVE)
        )
    )


def _newest(rows: Iterable[Row]) -> Iterable[Row]:
    return {row.trace_id: row for row in sorted(rows, key=lambda row: row.revision)}.values()
