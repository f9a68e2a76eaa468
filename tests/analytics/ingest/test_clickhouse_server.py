import pytest

from tests.analytics.ingest.exports import TRACE_ID, export, span
from tests.analytics.ingest.pipeline import PROJECT, Clock, Pipeline
from tests.support.ports import free_ports
from tracewatch.traces.v1.traces_pb2 import ListTracesRequest
from tracewatch_analytics.retention import expire
from tracewatch_analytics.storage.stores import open_stores
from tracewatch_analytics.traces.erasure import mark_erased
from tracewatch_analytics.traces.listing import list_traces
from tracewatch_common.background import repeating
from tracewatch_common.errors import SetupError, TimedOut

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


async def test_a_traces_whole_life_works_over_http(settings, clickhouse_server, monkeypatch):
    monkeypatch.setenv("TRACEWATCH_CLICKHOUSE_URL", clickhouse_server.create_database())
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_ports(1)}")
    async with open_stores(settings, Clock()) as stores:
        pipeline = Pipeline(stores)
        async with repeating("Committing", pipeline.intake.commit_waiting):
            await pipeline.send({"id": "t", "name": "shop"})
            for each in [span(1), span(2, 1, {"output.value": "a \\ 'b'"})]:
                await pipeline.export(export(each))
                await pipeline.load(seconds=2)
        await mark_erased(stores, PROJECT, ["t"])
        await pipeline.load()
        assert await pipeline.counts() == (1, 1, 0, 0, 0)
        found = await list_traces(stores, ListTracesRequest(project_id=PROJECT, query="\\ 'b"))
        assert [(t.id, t.output_preview) for t in found.data] == [(TRACE_ID, "a \\ 'b'")]

        endless = "SELECT count() FROM system.numbers"
        with pytest.raises(TimedOut):
            await stores.clickhouse.query(endless, settings={"max_execution_time": 0.05})
        pipeline.clock.advance(days=92)
        await expire(stores)
        assert await pipeline.counts() == (0, 0, 0, 0, 0)
    assert not (settings.data_dir / "clickhouse").exists()


async def test_a_server_that_does_not_answer_is_named_without_its_password(settings, monkeypatch):
    monkeypatch.setenv("TRACEWATCH_CLICKHOUSE_URL", f"http://me:secret@127.0.0.1:{free_ports(1)}")
    with pytest.raises(SetupError, match="Cannot open the event store") as refusal:
        async with open_stores(settings, Clock()):
            pass
    assert "secret" not in str(refusal.value)
