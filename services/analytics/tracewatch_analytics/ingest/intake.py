"""The one way in. Requests that arrive together share a commit, and overload is refused early."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import func, select

from tracewatch_analytics.ingest.arrivals import Delivery, Outcome, record_deliveries
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import ledger
from tracewatch_common.access.callers import Caller
from tracewatch_common.background import Wakeup
from tracewatch_common.errors import Unavailable

Result = TypeVar("Result")

# Reading a request this small takes less time than handing it to a thread.
MAX_INLINE_BYTES = 16 * 1024
# SQLite's driver gives up the interpreter for each value, and waits 5 ms to have it back from a
# busy thread. So the reader rests for this share of the time that it worked, or a flood stalls all.
REST_SHARE = 0.5
BACKLOG_TRUSTED_SECONDS = 1.0
BACKLOGGED = "This project's traces are waiting to be stored; try again shortly"


class Intake:
    def __init__(self, stores: Stores, loader_wakeup: Wakeup) -> None:
        self._stores = stores
        self._loader_wakeup = loader_wakeup
        self._one_reader = asyncio.Lock()
        self._resting_until = 0.0
        self._waiting: list[tuple[Delivery, asyncio.Future[list[Outcome]]]] = []
        self._has_waiting = asyncio.Event()
        self._backlogged_projects: set[str] = set()
        self._backlog_read_at = -BACKLOG_TRUSTED_SECONDS

    async def refuse_early(self, sender: Caller, naming: bytes) -> None:
        """Takes text that names a request's project. Reading a flood would starve the loader."""
        await self._refresh_backlog()
        if any(id_.encode() in naming for id_ in self._backlogged_projects if sender.can_open(id_)):
            raise Unavailable(BACKLOGGED)

    async def read(self, size: int, work: Callable[[], Result]) -> Result:
        """Large requests are read one at a time: a parsed one takes many times its size."""
        if size <= MAX_INLINE_BYTES:
            return work()
        async with self._one_reader:
            await asyncio.sleep(self._resting_until - time.monotonic())
            started = time.monotonic()
            try:
                return await asyncio.to_thread(work)
            finally:
                ended = time.monotonic()
                self._resting_until = ended + REST_SHARE * (ended - started)

    async def store(self, delivery: Delivery) -> list[Outcome]:
        """Returns once what is new in the delivery is on disk."""
        if not delivery.arrivals:
            return []
        await self._refresh_backlog()
        if delivery.project_id in self._backlogged_projects:
            raise Unavailable(BACKLOGGED)
        stored: asyncio.Future[list[Outcome]] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, stored))
        self._has_waiting.set()
        return await stored

    async def commit_waiting(self) -> None:
        await self._has_waiting.wait()
        self._has_waiting.clear()
        group, self._waiting = self._waiting, []
        deliveries = [delivery for delivery, _ in group]
        try:
            async with self._stores.database.write() as connection:
                outcomes = await record_deliveries(
                    connection, deliveries, self._stores.settings, self._stores.clock()
                )
        except Exception as error:
            for _, stored in group:
                if not stored.done():
                    stored.set_exception(error)
            return
        self._loader_wakeup.notify()
        for (_, stored), outcome in zip(group, outcomes, strict=True):
            if not stored.done():
                stored.set_result(outcome)

    async def _refresh_backlog(self) -> None:
        if time.monotonic() - self._backlog_read_at < BACKLOG_TRUSTED_SECONDS:
            return
        self._backlog_read_at = time.monotonic()
        due = (
            select(ledger.c.project_id, ledger.c.waiting_size)
            .where(ledger.c.due_at <= self._stores.now())
            .cte()
            # Otherwise SQLite walks the whole ledger in project order to save itself a sort.
            .prefix_with("MATERIALIZED")
        )
        backlogged = (
            select(due.c.project_id)
            .group_by(due.c.project_id)
            .having(
                func.sum(due.c.waiting_size) > int(self._stores.settings.max_backlog_mib * 2**20)
            )
        )
        async with self._stores.database.read() as connection:
            self._backlogged_projects = set(await connection.scalars(backlogged))
