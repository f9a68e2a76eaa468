"""News for the monitors service, which pulls it, applies it and confirms it."""

import time
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.judge_pb2 import JudgeStatus, JudgeVersion, TeacherStatus
from tracewatch.learning.v1.learning_pb2 import MonitorUpdate, RunOutcome
from tracewatch.learning.v1.runs_pb2 import RUN_STATUS_SUCCEEDED
from tracewatch_common.background import Wakeup
from tracewatch_common.clock import Clock, to_timestamp
from tracewatch_common.database import Database
from tracewatch_common.errors import NotFound
from tracewatch_learning.accuracy import read_accuracy
from tracewatch_learning.registry import NEWS, change_monitor, find_monitor
from tracewatch_learning.runs import find_run, finish_run
from tracewatch_learning.settings import LearningSettings
from tracewatch_learning.tables import Row, judges, monitors, teacher_spend

MAX_WAIT_SECONDS = 25
# This replica's news ends a wait at once; another's is seen this soon.
POLL_SECONDS = 1.0
LISTED_VERSIONS = 100


class Updates:
    def __init__(self, database: Database, clock: Clock, settings: LearningSettings) -> None:
        self._database = database
        self._clock = clock
        self._settings = settings
        self._news = Wakeup()
        database.listen(NEWS, self._news.notify)
        self._stopping = False
        self._has_announced_settings = False

    async def pull(self, wait_seconds: float) -> list[MonitorUpdate]:
        if not self._has_announced_settings:
            # Every status shows the teacher's settings, which a restart may have changed.
            known = monitors.c.sequence > 0
            async with self._database.write() as connection:
                await connection.execute(
                    monitors.update().where(known).values(sequence=monitors.c.sequence + 1)
                )
            self._has_announced_settings = True
        deadline = time.monotonic() + min(wait_seconds, MAX_WAIT_SECONDS)
        unconfirmed = select(monitors).where(monitors.c.sequence > monitors.c.confirmed_sequence)
        while True:
            async with self._database.read() as connection:
                found = (await connection.execute(unconfirmed)).all()
                updates = [await self._describe(connection, monitor) for monitor in found]
            if updates or self._stopping or time.monotonic() >= deadline:
                return updates
            await self._news.wait(POLL_SECONDS)

    async def confirm(self, monitor_id: str, sequence: int) -> None:
        with suppress(NotFound):
            async with self._database.write() as connection:
                monitor = await find_monitor(connection, monitor_id, lock=True)
                if not monitor.confirmed_sequence < sequence <= monitor.sequence:
                    return
                await change_monitor(connection, monitor_id, confirmed_sequence=sequence)
                run = await _published_run(connection, monitor)
                if run is not None and run.outcome_sequence <= sequence:
                    await finish_run(connection, monitor, RUN_STATUS_SUCCEEDED, self._clock())

    def end_waits(self) -> None:
        """So that the server need not sit out its grace period when it stops."""
        self._stopping = True
        self._news.notify()

    async def _describe(self, connection: AsyncConnection, monitor: Row) -> MonitorUpdate:
        run = await _published_run(connection, monitor)
        return MonitorUpdate(
            monitor_id=monitor.id,
            sequence=monitor.sequence,
            status=await self._status(connection, monitor),
            outcome=None if run is None else RunOutcome.FromString(run.outcome),
        )

    async def _status(self, connection: AsyncConnection, monitor: Row) -> JudgeStatus:
        found = await connection.execute(
            select(*judges.c["version", "published_at", "can_only_suspect", "advice"])
            .where(judges.c.monitor_id == monitor.id)
            .where(judges.c.version > monitor.judge_version - LISTED_VERSIONS)
            .order_by(judges.c.version)
        )
        versions = found.all()
        status = JudgeStatus(
            version=monitor.judge_version,
            error=monitor.error,
            accuracy=await read_accuracy(connection, monitor.id),
            teacher=await self._teacher_status(connection, monitor),
            versions=[
                JudgeVersion(version=row.version, published_at=to_timestamp(row.published_at))
                for row in versions
            ],
        )
        is_taught = status.HasField("teacher") and not status.teacher.error
        if versions and versions[-1].can_only_suspect and not is_taught:
            status.MergeFrom(JudgeStatus(can_only_suspect=True, advice=versions[-1].advice))
        return status

    async def _teacher_status(
        self, connection: AsyncConnection, monitor: Row
    ) -> TeacherStatus | None:
        if self._settings.teacher_model is None:
            return None
        status = TeacherStatus(
            model=self._settings.teacher_model, daily_cap=self._settings.teacher_daily_cap
        )
        found = await connection.execute(select(teacher_spend).filter_by(monitor_id=monitor.id))
        if spend := found.first():
            status.MergeFrom(
                TeacherStatus(
                    error=spend.error,
                    last_call_at=to_timestamp(spend.last_call_at),
                    calls=spend.calls,
                    input_tokens=spend.input_tokens,
                    output_tokens=spend.output_tokens,
                    cost_usd=spend.cost_usd,
                )
            )
        return status


async def _published_run(connection: AsyncConnection, monitor: Row) -> Row | None:
    if monitor.run_id is None:
        return None
    run = await find_run(connection, monitor.id, monitor.run_id)
    return None if run.outcome is None else run
