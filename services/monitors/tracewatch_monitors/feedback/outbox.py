"""Carries every correction and undo to the learning service, which keeps them for the next run."""

from contextlib import suppress

from sqlalchemy import delete, select, update

from tracewatch.learning.v1.judge_pb2 import CorrectionRevision
from tracewatch.learning.v1.learning_pb2 import RecordCorrectionsRequest
from tracewatch_common.errors import NotFound
from tracewatch_monitors.monitors.lookup import LIVE
from tracewatch_monitors.peers import BRIEF_DEADLINE_SECONDS, OUTAGES, Peers
from tracewatch_monitors.store import AnyRow, Store
from tracewatch_monitors.tables import UNDELIVERED, corrections, monitors, traces

CORRECTIONS_PER_CALL = 500
# Only corrections left by a replica that died are found by looking.
LOOK_EVERY_SECONDS = 30


async def deliver_corrections(
    store: Store, peers: Peers, monitor: AnyRow, deadline: float | None = None
) -> None:
    """Returns once learning has every correction that was committed before the call."""
    waiting = (
        select(corrections, traces.c.trace_id)
        .join_from(corrections, traces, traces.c.key == corrections.c.trace_key)
        .where(corrections.c.monitor_key == monitor.key, UNDELIVERED)
        .limit(CORRECTIONS_PER_CALL)
    )
    while True:
        async with store.read() as connection:
            rows = (await connection.execute(waiting)).all()
        if rows:
            request = RecordCorrectionsRequest(
                monitor_id=monitor.id, corrections=map(_to_revision, rows)
            )
            await peers.learning.RecordCorrections(request, timeout=deadline)
            await _mark_delivered(store, monitor, [row.revision for row in rows])
        if len(rows) < CORRECTIONS_PER_CALL:
            return


async def deliver_now_or_later(store: Store, peers: Peers, monitor: AnyRow) -> None:
    try:
        await deliver_corrections(store, peers, monitor, BRIEF_DEADLINE_SECONDS)
    except OUTAGES:
        store.wakeups[corrections].notify()


async def deliver_leftovers(store: Store, peers: Peers) -> None:
    behind = monitors.c.key.in_(select(corrections.c.monitor_key).where(UNDELIVERED))
    async with store.read() as connection:
        found = (await connection.execute(select(monitors).where(behind, LIVE))).all()
    for monitor in found:
        with suppress(NotFound):  # Deleted meanwhile.
            await deliver_corrections(store, peers, monitor)
    await store.wakeups[corrections].wait(LOOK_EVERY_SECONDS)


async def _mark_delivered(store: Store, monitor: AnyRow, revisions: list[int]) -> None:
    sent = (corrections.c.monitor_key == monitor.key) & corrections.c.revision.in_(revisions)
    async with store.write() as write:
        lock = select(monitors.c.key).where(monitors.c.key == monitor.key).with_for_update()
        await write.connection.execute(lock)
        await write.connection.execute(update(corrections).where(sent).values(delivered=True))
        await write.connection.execute(
            delete(corrections).where(sent, corrections.c.fits.is_(None))
        )


def _to_revision(row: AnyRow) -> CorrectionRevision:
    return CorrectionRevision(
        trace_id=row.trace_id,
        revision=row.revision,
        fits=row.fits,
        occurrence=row.occurrence,
        reason=row.reason,
    )
