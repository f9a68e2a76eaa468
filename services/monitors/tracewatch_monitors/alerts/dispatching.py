"""Keeps the outbox moving. Each destination has a task of its own, so none waits for another."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tracewatch_common.background import repeating
from tracewatch_common.errors import Unavailable
from tracewatch_monitors.alerts import outbox
from tracewatch_monitors.alerts.courier import Courier
from tracewatch_monitors.alerts.tables import deliveries
from tracewatch_monitors.store import Store

logger = logging.getLogger(__name__)

# A commit here wakes the dispatcher. This look finds what a replica that died has left.
LOOK_AGAIN_SECONDS = 30.0
PAUSE_AFTER_FAILURE_SECONDS = 3.0
# An attempt that is cut short may have arrived, and would then arrive twice.
STOP_GRACE_SECONDS = 3.0
PRUNE_EVERY_SECONDS = 3600.0


@asynccontextmanager
async def dispatching(store: Store, courier: Courier) -> AsyncIterator[None]:
    async def prune() -> None:
        async with store.write() as write:
            await outbox.prune(write)
        await asyncio.sleep(PRUNE_EVERY_SECONDS)

    dispatcher = _Dispatcher(store, courier)
    try:
        async with repeating("Alert delivery", dispatcher.step), repeating("Alert pruning", prune):
            yield
    finally:
        await dispatcher.stop()


class _Dispatcher:
    def __init__(self, store: Store, courier: Courier) -> None:
        self._store = store
        self._courier = courier
        self._lanes: dict[str, asyncio.Task[None]] = {}
        self._stopping = False
        self._wakeup = store.wakeups[deliveries]

    async def step(self) -> None:
        async with self._store.read() as connection:
            due_times = await outbox.due_times(connection)
        now = self._store.clock()
        wait = LOOK_AGAIN_SECONDS
        for destination_id in due_times.keys() - self._lanes.keys():
            if (due := due_times[destination_id]) <= now:
                self._lanes[destination_id] = asyncio.create_task(self._drain(destination_id))
            else:
                wait = min(wait, (due - now).total_seconds())
        await self._wakeup.wait(wait)

    async def stop(self) -> None:
        self._stopping = True
        if lanes := list(self._lanes.values()):
            await asyncio.wait(lanes, timeout=STOP_GRACE_SECONDS)
            for lane in lanes:
                lane.cancel()
            await asyncio.wait(lanes)

    async def _drain(self, destination_id: str) -> None:
        try:
            while not self._stopping and await self._courier.deliver_next(destination_id):
                pass
        except Exception as error:
            if not isinstance(error, Unavailable):
                logger.exception("Delivery to %s failed and will be tried again", destination_id)
            await asyncio.sleep(PAUSE_AFTER_FAILURE_SECONDS)
        finally:
            del self._lanes[destination_id]
            self._wakeup.notify()
