"""Removes expired quotes, and what deleted or half-created monitors left behind."""

from typing import Any

from sqlalchemy import ColumnElement, Table, delete, select, tuple_

from tracewatch.learning.v1.learning_pb2 import ForgetMonitorsRequest
from tracewatch_common.clock import to_microseconds
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.store import Store
from tracewatch_monitors.tables import corrections, counters, explanations, monitors, results

# Small enough that judging and corrections never wait long for SQLite's write lock.
ROWS_PER_STEP = 2_000
SWEEP_EVERY_SECONDS = 60


async def sweep(store: Store, peers: Peers) -> None:
    now = store.clock()
    await _delete_in_steps(store, explanations, explanations.c.expires_at <= to_microseconds(now))
    async with store.read() as connection:
        doomed = (
            await connection.execute(select(monitors).where(monitors.c.purge_at <= now))
        ).all()
    for monitor in doomed:
        for table in (explanations, corrections, results, counters):
            await _delete_in_steps(store, table, table.c.monitor_key == monitor.key)
    for monitor in doomed:
        await peers.learning.ForgetMonitors(ForgetMonitorsRequest(monitor_ids=[monitor.id]))
        async with store.write() as write:
            await write.connection.execute(delete(monitors).where(monitors.c.key == monitor.key))
    await store.wakeups[monitors].wait(SWEEP_EVERY_SECONDS)


async def _delete_in_steps(store: Store, table: Table, condition: ColumnElement[Any]) -> None:
    some = select(*table.primary_key).where(condition).limit(ROWS_PER_STEP)
    step = delete(table).where(tuple_(*table.primary_key).in_(some))
    deleted = ROWS_PER_STEP
    while deleted == ROWS_PER_STEP:
        async with store.write() as write:
            deleted = (await write.connection.execute(step)).rowcount
