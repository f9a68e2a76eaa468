import pytest
from sqlalchemy import func, select

from tests.analytics.ingest.exports import export, span
from tests.analytics.ingest.pipeline import PROJECT
from tracewatch.traces.v1.traces_pb2 import ListTracesRequest
from tracewatch_analytics.ingest.arrivals import Outcome
from tracewatch_analytics.retention import expire
from tracewatch_analytics.storage.tables import agents, feed, ledger
from tracewatch_analytics.traces.documents import locate
from tracewatch_analytics.traces.listing import list_traces

STEPS = [{"name": "chat", "type": "generation"}, {"name": "pay", "type": "tool", "error": "no"}]
IMPORTED = {"id": "t", "name": "shop", "started_at": "2020-01-01", "spans": STEPS}


async def let_pass(pipeline, **duration):
    await pipeline.load(**duration)
    await expire(pipeline.stores)


async def readable(pipeline):
    """By id, in the list and in the feed."""
    listed = await list_traces(pipeline.stores, ListTracesRequest(project_id=PROJECT))
    located = await locate(pipeline.stores, PROJECT, ["t"])
    return len(located), listed.total, len(await pipeline.entries("shop"))


async def scalar(pipeline, query):
    async with pipeline.stores.database.read() as connection:
        return await connection.scalar(query)


async def test_content_goes_14_days_after_arrival_and_events_after_90(pipeline):
    await pipeline.send(IMPORTED)
    await let_pass(pipeline, days=14, seconds=-1)
    assert await readable(pipeline) == (1, 1, 1)
    await let_pass(pipeline, seconds=1)
    assert await readable(pipeline) == (0, 0, 0)
    await let_pass(pipeline, days=1)
    assert await pipeline.counts() == (0, 1, 1, 1, 1)
    assert await scalar(pipeline, select(func.count()).select_from(feed)) == 0

    await let_pass(pipeline, days=75)
    assert await pipeline.counts() == (0, 1, 1, 1, 1)
    assert await pipeline.send(IMPORTED) == [Outcome.DUPLICATE]
    await let_pass(pipeline, days=1)
    parts = "SELECT name FROM system.parts WHERE active AND rows AND database = currentDatabase()"
    assert await pipeline.select(parts) == []
    assert await scalar(pipeline, select(func.count()).select_from(ledger)) == 0
    assert await scalar(pipeline, select(agents.c.lifetime_traces)) == 1


async def test_spans_resent_after_their_content_expired_change_no_count(pipeline):
    request = export(span(1), span(2, 1, {"gen_ai.operation.name": "execute_tool"}))
    await pipeline.export(request)
    await pipeline.load(seconds=2)
    await pipeline.export(request)
    pipeline.clock.advance(days=20)
    await expire(pipeline.stores)
    assert await pipeline.export(request) == [Outcome.DUPLICATE]
    await pipeline.load(seconds=2)
    assert await pipeline.counts() == (0, 1, 0, 1, 0)


@pytest.mark.parametrize("backend", ["sqlite"])
async def test_the_space_that_a_backlog_took_is_given_back(pipeline, settings):
    await pipeline.send(*[{"name": "shop", "input": "x" * 100_000}] * 30)
    await let_pass(pipeline)
    files = [settings.data_dir / name for name in ("analytics.db", "analytics.db-wal")]
    assert sum(file.stat().st_size for file in files) < 300_000
