"""Lets one replica at a time judge an agent.

It only saves work: if two ever do judge the same page, the second one's results are not recorded.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from sqlalchemy import update

from tracewatch_monitors.store import AnyRow, Store
from tracewatch_monitors.tables import monitors

LEASE = timedelta(seconds=10)
RENEW_EVERY_SECONDS = 3

Outcome = TypeVar("Outcome")


async def take_lease(store: Store, group: Sequence[AnyRow], replica: str) -> float:
    """Leases an agent's monitors and returns 0, or returns the seconds left on another's lease."""
    now = store.clock()
    if seconds := _held_by_another(group, replica, now):
        return seconds
    if all(each.leased_by == replica and each.leased_until > now + LEASE / 2 for each in group):
        return 0
    wanted = monitors.c.key.in_([monitor.key for monitor in group])
    async with store.write() as write:
        locked = monitors.select().where(wanted).order_by(monitors.c.key).with_for_update()
        if seconds := _held_by_another(
            (await write.connection.execute(locked)).all(), replica, now
        ):
            return seconds
        await write.connection.execute(
            update(monitors).where(wanted).values(leased_by=replica, leased_until=now + LEASE)
        )
    return 0


async def keeping_lease(
    store: Store, group: Sequence[AnyRow], replica: str, work: Awaitable[Outcome]
) -> Outcome:
    """Renews the lease until `work` is done, which takes long when an LLM teacher is asked."""
    task = asyncio.ensure_future(work)
    try:
        while True:
            await asyncio.wait([task], timeout=RENEW_EVERY_SECONDS)
            if task.done():
                return task.result()
            await take_lease(store, group, replica)
    finally:
        task.cancel()


def _held_by_another(group: Sequence[AnyRow], replica: str, now: datetime) -> float:
    ends = [each.leased_until for each in group if each.leased_by not in (None, replica)]
    remaining: timedelta = max([now, *ends]) - now
    return remaining.total_seconds()
