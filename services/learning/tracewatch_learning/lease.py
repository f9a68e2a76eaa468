"""One worker at a time learns a monitor, and only that worker can publish what it learned."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_common.background import repeating
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_common.errors import TracewatchError
from tracewatch_learning.registry import change_monitor
from tracewatch_learning.runs import fail_leased_run, take_up_run
from tracewatch_learning.tables import Row, monitors

LEASE_TIME = timedelta(seconds=15)
RENEWAL_SECONDS = 3


class LeaseLost(TracewatchError):
    """The monitor was forgotten, or this worker was taken for dead."""


@dataclass(frozen=True, slots=True)
class Lease:
    database: Database
    clock: Clock
    token: str
    monitor: Row  # As it was when the lease was taken.
    run: Row | None

    @asynccontextmanager
    async def write(self) -> AsyncIterator[tuple[AsyncConnection, Row]]:
        """A transaction that begins only while the lease is held, and the monitor's locked row."""
        held = select(monitors).filter_by(id=self.monitor.id, lease=self.token).with_for_update()
        async with self.database.write() as connection:
            if (monitor := (await connection.execute(held)).first()) is None:
                raise LeaseLost
            yield connection, monitor

    def renewing(self) -> AbstractAsyncContextManager[None]:
        return repeating("Renewing a lease", self._renew)

    async def _renew(self) -> None:
        await asyncio.sleep(RENEWAL_SECONDS)
        with suppress(LeaseLost):
            async with self.write() as (connection, monitor):
                await change_monitor(connection, monitor.id, leased_until=self.clock() + LEASE_TIME)


async def take_lease(database: Database, clock: Clock, monitor_id: str) -> Lease | None:
    """None unless the monitor is due and free. Work that comes meanwhile makes it due again."""
    now, token = clock(), str(uuid4())
    async with database.write() as connection:
        taken = await connection.execute(
            monitors.update()
            .where(monitors.c.id == monitor_id, monitors.c.due_at <= now)
            .where(monitors.c.lease.is_(None))
            .values(lease=token, leased_until=now + LEASE_TIME, due_at=None)
            .returning(monitors)
        )
        if (monitor := taken.first()) is None:
            return None
        return Lease(database, clock, token, monitor, await take_up_run(connection, monitor, token))


async def release(connection: AsyncConnection, monitor: Row, **values: object) -> None:
    await change_monitor(connection, monitor.id, lease=None, leased_until=None, **values)


async def break_lease_if_expired(connection: AsyncConnection, monitor: Row, now: datetime) -> None:
    if monitor.lease is not None and monitor.leased_until <= now:
        cause = "The learning service stopped during this run; its feedback is kept"
        await fail_leased_run(connection, monitor, cause, now)
        await release(connection, monitor, due_at=now)
