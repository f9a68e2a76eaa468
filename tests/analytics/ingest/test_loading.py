import asyncio
import dataclasses
from contextlib import contextmanager

import pytest
from sqlalchemy import func, select, update

from tests.analytics.ingest.exports import NOON, TRACE_ID, export, span
from tests.analytics.ingest.pipeline import PROJECT, Pipeline
from tests.support.schemas import differences
from tracewatch_analytics.ingest.arrivals import Outcome
from tracewatch_analytics.settings import TraceSettings
from tracewatch_analytics.storage.tables import agents, inbox, metadata
from tracewatch_analytics.traces.erasure import find_traces, mark_erased, mark_project_erased
from tracewatch_common.errors import Unavailable

STEPS = [{"name": "chat", "type": "generation"}, {"name": "pay", "type": "tool", "error": "no"}]
AGENT = {"gen_ai.agent.name": "shop"}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay"}


def trace(trace_id, **fields):
    return {"id": trace_id, "name": "shop", "spans": STEPS, **fields}


async def read_sql(pipeline, query):
    async with pipeline.stores.database.read() as connection:
        return [tuple(row) for row in await connection.execute(query)]


async def rows_on_disk(pipeline):
    """The counts that occur among the tables, hidden rows included."""
    parts = "FROM system.parts WHERE active AND database = currentDatabase()"
    return {rows for (rows,) in await pipeline.select(f"SELECT sum(rows) {parts} GROUP BY table")}


@contextmanager
def before_next_insert(pipeline, table, interruption):
    clickhouse = pipeline.stores.clickhouse
    insert, pending = clickhouse.insert, [interruption]

    async def interrupted(into, rows):
        if into == table and pending:
            await pending.pop()()
        await insert(into, rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clickhouse, "insert", interrupted)
        yield
    assert not pending


async def die():
    """Like a kill, this gives the loader no chance to tidy up."""
    raise asyncio.CancelledError


async def test_the_migration_builds_the_declared_tables(pipeline):
    assert await differences(pipeline.stores.database, metadata) == []


async def test_a_loader_that_dies_mid_batch_counts_each_trace_once(pipeline):
    await pipeline.export(export(span(1, None, AGENT), span(2, 1, TOOL)))
    await pipeline.load(seconds=2)
    for n, table in enumerate(["documents", "generations", "span_errors", "traces"], 1):
        await pipeline.send(trace(f"t{n}"))
        await pipeline.export(export(span(2 + n, 1, TOOL)))
        with before_next_insert(pipeline, table, die), pytest.raises(asyncio.CancelledError):
            await pipeline.load(seconds=2)
        assert ("first", f"t{n}") not in await pipeline.entries("shop")

        await pipeline.load(pipeline.start_loader("first"))
        assert await pipeline.counts() == (n + 1, n + 1, n, 2 * n + 1, n)
        assert len(await pipeline.entries("shop")) == n + 1
    assert await read_sql(pipeline, select(agents.c.lifetime_traces)) == [(5,)]
    assert await read_sql(pipeline, select(func.count()).select_from(inbox)) == [(0,)]


async def test_a_failed_insert_is_tried_again(pipeline):
    async def refuse():
        raise Unavailable("The disk is full")

    await pipeline.send(trace("t"))
    with before_next_insert(pipeline, "traces", refuse), pytest.raises(Unavailable):
        await pipeline.load()
    await pipeline.load(pipeline.start_loader("second"))
    assert await pipeline.counts() == (1, 1, 1, 1, 1)


async def test_rows_that_land_after_their_batch_was_swept_are_swept_again(pipeline):
    await pipeline.send(trace("t"))
    with before_next_insert(pipeline, "traces", die), pytest.raises(asyncio.CancelledError):
        await pipeline.load()
    await pipeline.load()
    late = "INSERT INTO traces SELECT * REPLACE (position - 1 AS position) FROM traces"
    await pipeline.stores.clickhouse.command(late)
    assert await pipeline.counts() == (1, 2, 1, 1, 1)

    await pipeline.load(seconds=10)
    assert await pipeline.counts() == (1, 1, 1, 1, 1)


async def test_a_stalled_loader_that_wakes_after_its_lease_adds_nothing(pipeline):
    async def stall():
        second = pipeline.start_loader("second")
        await pipeline.load(second)
        assert await pipeline.entries("shop") == []
        await pipeline.load(second, minutes=1)
        assert await pipeline.entries("shop") == [("first", "t")]

    await pipeline.send(trace("t"))
    with before_next_insert(pipeline, "tool_calls", stall):
        await pipeline.load()
    assert await pipeline.counts() == (1, 1, 1, 1, 1)
    assert await pipeline.entries("shop") == [("first", "t")]


async def test_a_trace_that_cannot_load_is_set_aside_and_blocks_nothing(pipeline, caplog):
    await pipeline.send(trace("broken", input="a secret"), trace("fine"))
    is_broken = inbox.c.trace_id == "broken"
    [(document,)] = await read_sql(pipeline, select(inbox.c.document).where(is_broken))

    async def store(document):
        async with pipeline.stores.database.write() as connection:
            await connection.execute(update(inbox).where(is_broken).values(document=document))

    await store(document[:-1])
    await pipeline.load()
    assert await pipeline.entries("shop") == [("first", "fine")]
    assert ("'broken'" in caplog.text, "secret" in caplog.text) == (True, False)

    await store(document)
    await pipeline.load(hours=1)
    assert await pipeline.entries("shop") == [("first", "fine"), ("first", "broken")]


async def test_overload_is_refused_until_it_passes(pipeline):
    stores = dataclasses.replace(pipeline.stores, settings=TraceSettings(max_backlog_mib=0.01))
    await pipeline.send(trace("large", input="x" * 20_000))
    replica = Pipeline(stores)
    with pytest.raises(Unavailable):
        await replica.send(trace("refused"))
    committing = asyncio.create_task(replica.intake.commit_waiting())
    assert await replica.send(trace("t"), project="another") == [Outcome.ACCEPTED]
    await committing


async def test_a_backlog_holds_up_no_other_projects_traces(pipeline, monkeypatch):
    monkeypatch.setattr("tracewatch_analytics.loading.batch.MAX_BATCH_TRACES", 3)
    for project in ("busy", "busier"):
        await pipeline.send(*(trace(f"t{number}") for number in range(7)), project=project)
    await pipeline.send(trace("last"), project="quiet")

    await pipeline.loader.take_step()

    loaded = await pipeline.select("SELECT project_id FROM traces ORDER BY 1")
    assert loaded == [("busier",), ("busy",), ("quiet",)]


async def test_a_trace_is_complete_two_quiet_seconds_after_its_root(pipeline):
    await pipeline.export(export(span(2, 1, TOOL)))
    await pipeline.load(minutes=9)
    await pipeline.export(export(span(1, None, AGENT)))
    await pipeline.load(seconds=1.5)
    await pipeline.export(export(span(3, 1, TOOL)))
    await pipeline.load(seconds=1.5)
    assert await pipeline.entries("shop") == []
    await pipeline.load(seconds=0.5)
    assert await pipeline.entries("shop") == [("first", TRACE_ID)]
    calls = "SELECT toUInt32(timestamp), toUInt32(previous_call_at) FROM tool_calls ORDER BY 1"
    assert await pipeline.select(calls) == [(NOON + 2, 0), (NOON + 3, NOON + 2)]


async def test_a_late_root_completes_a_trace_and_moves_it_to_its_agent(pipeline):
    totals = "SELECT agent_name, root_status_code, root_duration_ms, span_count FROM traces"
    await pipeline.export(export(span(2, 1, {"gen_ai.agent.name": "helper"})))
    await pipeline.load(minutes=10)
    assert await pipeline.select(totals) == [("helper", "", None, 1)]

    await pipeline.export(export(span(1, None, AGENT)))
    await pipeline.load(seconds=2)
    assert await pipeline.select(totals) == [("shop", "OK", 500, 2)]
    assert await pipeline.entries("helper") == [("erasure", TRACE_ID)]
    assert await pipeline.entries("shop") == [("revision", TRACE_ID)]
    lifetime = select(agents.c.name, agents.c.lifetime_traces).order_by(agents.c.name)
    assert await read_sql(pipeline, lifetime) == [("helper", 0), ("shop", 1)]


async def test_repeated_spans_change_nothing(pipeline):
    request = export(span(1, None, AGENT), span(2, 1, TOOL))
    for _ in range(2):
        await pipeline.export(request)
        await pipeline.export(request)
        await pipeline.load(seconds=2)
        assert await pipeline.counts() == (1, 1, 0, 1, 0)
        assert await pipeline.entries("shop") == [("first", TRACE_ID)]
    assert await pipeline.send(trace(TRACE_ID)) == [Outcome.DUPLICATE]


async def test_what_comes_while_a_trace_is_being_loaded_is_not_lost(pipeline):
    async def add_a_span():
        await pipeline.export(export(span(2, 1, TOOL)))
        await mark_erased(pipeline.stores, PROJECT, ["t"])

    await pipeline.export(export(span(1, None, AGENT)))
    await pipeline.send(trace("t"))
    with before_next_insert(pipeline, "traces", add_a_span):
        await pipeline.load(seconds=2)
    await pipeline.load(seconds=2)
    assert await pipeline.counts() == (1, 1, 0, 1, 0)
    assert await pipeline.entries("shop") == [("erasure", "t"), ("revision", TRACE_ID)]


async def test_a_trace_takes_no_spans_past_its_limit(pipeline, monkeypatch):
    monkeypatch.setattr("tracewatch_analytics.ingest.arrivals.MAX_SPANS", 3)
    for _ in range(3):
        assert await pipeline.export(export(span(1))) == [Outcome.ACCEPTED]
    await pipeline.load(seconds=2)
    assert await pipeline.export(export(span(2, 1), span(3, 1))) == [Outcome.ACCEPTED]
    assert await pipeline.export(export(span(4, 1))) == [Outcome.TRACE_FULL]


async def test_erasure_takes_a_trace_off_the_disk(pipeline):
    await pipeline.send(trace("gone"), trace("kept"))
    await pipeline.load()
    await mark_erased(pipeline.stores, PROJECT, ["gone"])
    await pipeline.load()
    assert await rows_on_disk(pipeline) == {1}


async def test_a_project_is_erased_in_many_steps_and_others_stay(pipeline, monkeypatch):
    await pipeline.send(trace("a"), project="another")
    await pipeline.send(*map(trace, "abcd"))
    await pipeline.load()
    await pipeline.send(trace("waiting"))
    monkeypatch.setattr("tracewatch_analytics.traces.erasure.CHUNK_SIZE", 2)
    monkeypatch.setattr("tracewatch_analytics.loading.batch.MAX_BATCH_TRACES", 3)
    await mark_project_erased(pipeline.stores, PROJECT)
    await pipeline.load()
    assert await pipeline.select("SELECT project_id FROM documents") == [("another",)]
    assert await rows_on_disk(pipeline) == {1}


async def test_a_threads_trace_is_found_while_its_late_spans_load(pipeline):
    async def find():
        assert await find_traces(pipeline.stores, PROJECT, "thread_id", "chat") == [TRACE_ID]

    await pipeline.send(trace("in the same part"))
    await pipeline.export(export(span(1, None, {"session.id": "chat"})))
    await pipeline.load(seconds=2)
    await pipeline.export(export(span(2, 1, TOOL)))
    with before_next_insert(pipeline, "traces", find):
        await pipeline.load(seconds=2)
