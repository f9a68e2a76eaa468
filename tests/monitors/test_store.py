from datetime import timedelta

import pytest
from sqlalchemy import func, insert, select, update

import tracewatch_monitors.service  # noqa: F401 (it declares every table)
from tests.monitors.rig import NOON
from tests.monitors.scripted import Analytics, Learning
from tests.support.schemas import differences
from tests.support.waiting import eventually_async
from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch.learning.v1.learning_pb2 import MonitorVerdicts
from tracewatch.traces.v1.feed_pb2 import FeedEntry
from tracewatch_common.background import repeating
from tracewatch_common.clock import to_microseconds
from tracewatch_monitors.judging import lease
from tracewatch_monitors.judging.pages import JudgedPage, Page
from tracewatch_monitors.judging.recording import record_page
from tracewatch_monitors.peers import connect
from tracewatch_monitors.store import open_store
from tracewatch_monitors.sweeping import ROWS_PER_STEP, sweep
from tracewatch_monitors.tables import counters, explanations, metadata, monitors, results

LATER = NOON + timedelta(days=14)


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


async def count(store, table):
    return await scalar(store, select(func.count()).select_from(table))


async def add_monitor(store, **values):
    texts = dict.fromkeys(["id", "project_id", "name", "agent_name"], "x")
    adding = insert(monitors).values(**texts, kind=1, created_at=NOON, updated_at=NOON, **values)
    async with store.write() as write:
        return (await write.connection.execute(adding.returning(monitors))).one()


async def record(store, after_position, fitting=(), erased=()):
    entries = [FeedEntry(trace_id=each, started_at=NOON, expires_at=LATER) for each in fitting]
    verdicts = [Verdict(trace_id=each, fits=True) for each in fitting]
    page = Page("x", "x", after_position, after_position + 1, True, entries, erased)
    answers = {"x": MonitorVerdicts(judge_version=1, verdicts=verdicts)}
    async with store.write() as write:
        await record_page(write, JudgedPage(page, answers, inclusions={}, breakages={}))


async def test_the_migration_builds_the_declared_tables(store):
    assert await differences(store.database, metadata) == []


async def test_the_sweeper_deletes_quotes_when_their_trace_expires(store):
    expiries = [to_microseconds(NOON)] * (ROWS_PER_STEP + 1) + [to_microseconds(NOON) + 1]
    rows = [
        {"monitor_key": 1, "trace_key": key, "expires_at": expires_at, "verdict": b"words"}
        for key, expires_at in enumerate(expiries)
    ]
    async with store.write() as write:
        await write.connection.execute(insert(explanations), rows)

    async def few_remain():
        return await count(store, explanations) <= 1

    async with repeating("Sweeping", lambda: sweep(store, peers=None)):
        await eventually_async(few_remain)

    assert await scalar(store, select(explanations.c.expires_at)) == expiries[-1]


async def test_a_page_that_another_replica_has_recorded_is_dropped(store):
    await add_monitor(store)
    await record(store, 0, fitting=["erased", "kept"])
    await record(store, 1, erased=["erased"])

    await record(store, 0, fitting=["erased", "kept"])

    assert [await count(store, table) for table in (results, explanations)] == [1, 1]
    assert await scalar(store, select(monitors.c.position)) == 2


async def test_the_sweeper_empties_a_deleted_monitor_and_has_its_words_forgotten(store, settings):
    await add_monitor(store)
    await record(store, 0, fitting=["one", "two"])
    async with store.write() as write:
        await write.connection.execute(update(monitors).values(purge_at=NOON))

    async def is_gone():
        return await count(store, monitors) == 0

    with Learning(Analytics()).serving(settings.port_of("learning")) as learning:
        learning.monitors["x"] = "its words"
        async with connect(settings) as peers, repeating("Sweeping", lambda: sweep(store, peers)):
            await eventually_async(is_gone)

    assert learning.monitors == {}
    assert [await count(store, table) for table in (results, counters, explanations)] == [0, 0, 0]


async def test_a_lease_lasts_through_slow_work_and_then_runs_out(store, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_EVERY_SECONDS", 0.01)
    group = [await add_monitor(store)]
    assert await lease.take_lease(store, group, "first") == 0

    async def is_renewed():
        return await scalar(store, select(monitors.c.leased_until)) == NOON + 2 * lease.LEASE

    store.clock.now += lease.LEASE
    await lease.keeping_lease(store, group, "first", eventually_async(is_renewed))

    assert await lease.take_lease(store, group, "second") == lease.LEASE.total_seconds()
    store.clock.now += lease.LEASE
    assert await lease.take_lease(store, group, "second") == 0
