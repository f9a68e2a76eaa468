import pytest
from sqlalchemy import func, insert, select

import tracewatch_monitors.service  # noqa: F401 (it declares every table)
from tests.monitors.rig import NOON
from tests.support.schemas import differences
from tests.support.waiting import eventually_async
from tracewatch_common.background import repeating
from tracewatch_monitors.judging import lease
from tracewatch_monitors.store import open_store, to_micros
from tracewatch_monitors.sweeping import ROWS_PER_STEP, sweep
from tracewatch_monitors.tables import explanations, metadata, monitors


class Clock:
    now = NOON

    def __call__(self):
        return self.now


@pytest.fixture
async def store(settings):
    async with open_store(settings, Clock()) as store:
        yield store


async def scalar(store, query):
    async with store.read() as connection:
        return await connection.scalar(query)


async def test_the_migration_builds_the_declared_tables(store):
    assert await differences(store.database, metadata) == []


async def test_the_sweeper_deletes_quotes_when_their_trace_expires(store):
    expiries = [to_micros(NOON)] * (ROWS_PER_STEP + 1) + [to_micros(NOON) + 1]
    rows = [
        {"monitor_key": 1, "trace_key": key, "expires_at": expires_at, "verdict": b"words"}
        for key, expires_at in enumerate(expiries)
    ]
    async with store.write() as write:
        await write.connection.execute(insert(explanations), rows)

    async def few_remain():
        return await scalar(store, select(func.count()).select_from(explanations)) <= 1

    async with repeating("Sweeping", lambda: sweep(store, peers=None)):
        await eventually_async(few_remain)

    assert await scalar(store, select(explanations.c.expires_at)) == expiries[-1]


async def test_a_lease_lasts_through_slow_work_and_then_runs_out(store, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_EVERY_SECONDS", 0.01)
    texts = dict.fromkeys(["id", "project_id", "name", "agent_name"], "x")
    async with store.write() as write:
        adding = insert(monitors).values(**texts, kind=1, created_at=NOON, updated_at=NOON)
        group = (await write.connection.execute(adding.returning(monitors))).all()
    assert await lease.take_lease(store, group, "first") == 0

    async def is_renewed():
        return await scalar(store, select(monitors.c.leased_until)) == NOON + 2 * lease.LEASE

    store.clock.now += lease.LEASE
    await lease.keeping_lease(store, group, "first", eventually_async(is_renewed))

    assert await lease.take_lease(store, group, "second") == lease.LEASE.total_seconds()
    store.clock.now += lease.LEASE
    assert await lease.take_lease(store, group, "second") == 0
