"""Finds the monitors that have work to do, and does it under their lease."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from datetime import time, timedelta

from sqlalchemy import select

from tracewatch_common.background import Wakeup, repeating
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_common.errors import NotFound, TracewatchError, Unavailable, reporting_bugs
from tracewatch_learning.lease import Lease, LeaseLost, break_lease_if_expired, release, take_lease
from tracewatch_learning.loader import WorkshopLoader
from tracewatch_learning.nightly import start_nightly_if_due
from tracewatch_learning.registry import WORK, announce, find_monitor
from tracewatch_learning.runs import fail_leased_run
from tracewatch_learning.tables import monitors

logger = logging.getLogger(__name__)

# Work given to this replica wakes it at once; this is for the clock and for dead replicas.
POLL_SECONDS = 2.0
MAX_JOBS = 4
LONGEST_RETRY_SECONDS = 30


class Worker:
    def __init__(
        self, database: Database, clock: Clock, loader: WorkshopLoader, nightly_at: time
    ) -> None:
        self._database = database
        self._clock = clock
        self._loader = loader
        self._nightly_at = nightly_at
        self._work = Wakeup()
        database.listen(WORK, self._work.notify)
        self._jobs: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with repeating("Learning", self._step):
                yield
        finally:
            for job in self._jobs:
                job.cancel()
            await asyncio.gather(*self._jobs, return_exceptions=True)

    async def _step(self) -> None:
        await self._follow_the_clock()
        due = (
            select(monitors.c.id)
            .where(monitors.c.due_at <= self._clock(), monitors.c.lease.is_(None))
            .order_by(monitors.c.due_at)
            .limit(MAX_JOBS - len(self._jobs))
        )
        async with self._database.read() as connection:
            monitor_ids = (await connection.scalars(due)).all()
        for monitor_id in monitor_ids:
            if lease := await take_lease(self._database, self._clock, monitor_id):
                job = asyncio.create_task(self._hold(lease))
                self._jobs.add(job)
                job.add_done_callback(self._job_ended)
        await self._work.wait(POLL_SECONDS)

    async def _follow_the_clock(self) -> None:
        now = self._clock()
        late = select(monitors.c.id).where(
            (monitors.c.leased_until <= now)
            | ((monitors.c.nightly_at <= now) & monitors.c.run_id.is_(None))
        )
        async with self._database.read() as connection:
            monitor_ids = (await connection.scalars(late)).all()
        for monitor_id in monitor_ids:
            with suppress(NotFound):
                async with self._database.write() as connection:
                    monitor = await find_monitor(connection, monitor_id, lock=True)
                    await break_lease_if_expired(connection, monitor, now)
                    await start_nightly_if_due(connection, monitor, now, self._nightly_at)

    def _job_ended(self, job: asyncio.Task[None]) -> None:
        self._jobs.discard(job)
        self._work.notify()

    async def _hold(self, lease: Lease) -> None:
        # Without the database the lease cannot be released, and runs out instead.
        with suppress(LeaseLost, Unavailable):
            try:
                async with lease.renewing():
                    await self._learn(lease)
            except asyncio.CancelledError:
                # The service is stopping: another replica, or the next start, begins again.
                async with lease.write() as (connection, monitor):
                    await release(connection, monitor, due_at=self._clock())
                raise

    async def _learn(self, lease: Lease) -> None:
        """A run that fails leaves its monitor in good order. A monitor that fails takes its run."""
        error = run_error = await _failure_of("Learning", self._catch_up(lease))
        if error is None:
            run_error = await _failure_of("The run", self._recalibrate(lease))
        await self._conclude(lease, error, run_error)

    async def _catch_up(self, lease: Lease) -> None:
        await (await self._loader.get()).trainer.catch_up(lease)

    async def _recalibrate(self, lease: Lease) -> None:
        if lease.run is not None:
            await (await self._loader.get()).trainer.recalibrate(lease, lease.run)

    async def _conclude(self, lease: Lease, error: str | None, run_error: str | None) -> None:
        now = self._clock()
        async with lease.write() as (connection, monitor):
            if run_error is not None:
                await fail_leased_run(connection, monitor, run_error, now)
            if error != monitor.error:
                await announce(connection, monitor.id, error=error)
                if error is not None:
                    logger.warning("Monitor %s cannot learn: %s", monitor.id, error)
            if error is None:
                await release(connection, monitor, failures=0)
            else:
                wait = timedelta(seconds=min(2 ** min(monitor.failures, 10), LONGEST_RETRY_SECONDS))
                due_at = monitor.due_at or now + wait
                await release(connection, monitor, failures=monitor.failures + 1, due_at=due_at)


async def _failure_of(name: str, work: Awaitable[None]) -> str | None:
    try:
        with reporting_bugs(name):
            await work
    except TracewatchError as error:
        return str(error)
    return None
