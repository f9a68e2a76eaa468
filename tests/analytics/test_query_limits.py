import asyncio
import time

import pytest

from tests.analytics.asking import COUNT, Analytics, tool, trace
from tests.support.stack import Stack
from tests.support.waiting import eventually_async
from tracewatch_analytics.query.rendering import Statement
from tracewatch_analytics.query.running import Engine, QuerySettings
from tracewatch_analytics.storage.clickhouse import open_clickhouse
from tracewatch_common.errors import InvalidInput, TimedOut
from tracewatch_common.settings import Settings

ENDLESS = Statement("SELECT sum(sipHash64(number)) FROM system.numbers", {}, ("sum",))
GREEDY = Statement("SELECT quantileExact(number) FROM numbers(20000000)", {}, ("median",))


@pytest.fixture
async def clickhouse(tmp_path, given_clickhouse):
    async with open_clickhouse(Settings(data_dir=tmp_path)) as opened:
        yield opened


async def test_the_engine_stops_endless_queries_while_writes_go_on(clickhouse):
    engine = Engine(clickhouse, None, QuerySettings(query_timeout_seconds=2))
    # More than can run at once, so that some spend their time waiting.
    queries = [asyncio.create_task(engine.fetch(ENDLESS, engine.deadline())) for _ in range(5)]
    await asyncio.sleep(0)

    await clickhouse.command("INSERT INTO span_errors (project_id) VALUES ('p')")
    assert not any(query.done() for query in queries)

    outcomes = await asyncio.gather(*queries, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [TimedOut] * 5
    running = "SELECT count() FROM system.processes WHERE query LIKE 'SELECT sum(%'"

    async def all_have_stopped():
        rows = await engine.fetch(Statement(running, {}, ("queries",)), time.monotonic() + 60)
        return rows == [{"queries": 0}]

    await eventually_async(all_have_stopped)


async def test_the_engine_stops_a_query_at_its_memory_limit(clickhouse):
    engine = Engine(clickhouse, None, QuerySettings(query_memory_mb=32))
    with pytest.raises(InvalidInput, match="too much memory"):
        await engine.fetch(GREEDY, time.monotonic() + 60)
    assert await clickhouse.query(GREEDY.sql) == [(10_000_000,)]


def test_a_query_past_its_time_is_a_504_and_ingest_goes_on(tmp_path):
    with Stack(tmp_path, query_timeout_seconds=0.0001) as stack:
        analytics = Analytics(stack)
        assert analytics.post("tool.called", [COUNT]).status_code == 504
        body = {"project_id": analytics.project, "trace": trace(tool("search"))}
        assert stack.api.post("/traces/ingest", json=body).status_code == 201
