"""Recalibration runs and their lock. Whatever changes a run takes its monitor's locked row."""

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from sqlalchemy import func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1 import runs_pb2 as pb
from tracewatch.learning.v1.learning_pb2 import RunOutcome
from tracewatch_common.errors import Conflict, NotFound
from tracewatch_learning import corrections
from tracewatch_learning.registry import change_monitor
from tracewatch_learning.tables import Row, monitors, runs


async def start_run(
    connection: AsyncConnection, monitor: Row, trigger: pb.RunTrigger.ValueType, now: datetime
) -> Row:
    if monitor.run_id is not None:
        raise Conflict("A run of this monitor is already in progress")
    last = select(func.coalesce(func.max(runs.c.number), 0)).where(runs.c.monitor_id == monitor.id)
    added = await connection.execute(
        insert(runs)
        .values(
            id=str(uuid4()),
            monitor_id=monitor.id,
            number=last.scalar_subquery() + 1,
            trigger=trigger,
            status=pb.RUN_STATUS_RUNNING,
            started_at=now,
        )
        .returning(runs)
    )
    run = added.one()
    await corrections.hand_to_run(connection, monitor.id, run.id)
    await change_monitor(connection, monitor.id, run_id=run.id, due_at=now)
    return run


async def finish_run(
    connection: AsyncConnection,
    monitor: Row,
    status: pb.RunStatus.ValueType,
    now: datetime,
    error: str | None = None,
) -> None:
    await connection.execute(
        update(runs)
        .where(runs.c.id == monitor.run_id)
        .values(status=status, finished_at=now, error=error, outcome=None, outcome_sequence=None)
    )
    await change_monitor(connection, monitor.id, run_id=None)


async def take_up_run(connection: AsyncConnection, monitor: Row, lease: str) -> Row | None:
    """The monitor's run, if it has one that has yet to publish a judge."""
    taken = await connection.execute(
        update(runs)
        .where(runs.c.id == monitor.run_id, runs.c.outcome.is_(None))
        .values(lease=lease)
        .returning(runs)
    )
    return taken.first()


async def fail_leased_run(
    connection: AsyncConnection, monitor: Row, error: str, now: datetime
) -> None:
    """Fails the run that the lease's holder took up, unless it has published its judge."""
    unpublished = select(runs.c.id).where(
        runs.c.id == monitor.run_id, runs.c.lease == monitor.lease, runs.c.outcome.is_(None)
    )
    if await connection.scalar(unpublished):
        await finish_run(connection, monitor, pb.RUN_STATUS_FAILED, now, error)


async def record_outcome(
    connection: AsyncConnection, monitor: Row, outcome: RunOutcome, feedback_used: int
) -> None:
    """Call it in the transaction that has just announced the run's judge."""
    await corrections.consume(connection, monitor.id, monitor.run_id)
    sequence = select(monitors.c.sequence).where(monitors.c.id == monitor.id).scalar_subquery()
    await connection.execute(
        update(runs)
        .where(runs.c.id == monitor.run_id)
        .values(
            outcome=outcome.SerializeToString(),
            outcome_sequence=sequence,
            feedback_used=feedback_used,
        )
    )


async def find_run(connection: AsyncConnection, monitor_id: str, run_id: str) -> Row:
    found = await connection.execute(
        select(runs).where(runs.c.monitor_id == monitor_id, runs.c.id == run_id)
    )
    if (run := found.first()) is None:
        raise NotFound("Run not found")
    return run


async def list_runs(
    connection: AsyncConnection, monitor_id: str, before_number: int | None, limit: int
) -> Sequence[Row]:
    query = select(runs).where(runs.c.monitor_id == monitor_id)
    if before_number is not None:
        query = query.where(runs.c.number < before_number)
    return (await connection.execute(query.order_by(runs.c.number.desc()).limit(limit))).all()
