import asyncio
import json
from contextlib import closing

import chdb
import pytest

from tests.analytics.ingest.exports import TRACE_ID, export, span
from tests.analytics.ingest.pipeline import PROJECT, Clock, Pipeline
from tests.support.ports import free_ports
from tracewatch.traces.v1.traces_pb2 import ListTracesRequest
from tracewatch_analytics.retention import expire
from tracewatch_analytics.storage import clickhouse, schema
from tracewatch_analytics.storage.stores import open_stores
from tracewatch_analytics.traces.erasure import mark_erased
from tracewatch_analytics.traces.listing import list_traces
from tracewatch_common.background import repeating
from tracewatch_common.errors import SetupError, TimedOut, Unavailable

pytestmark = pytest.mark.parametrize("backend", ["sqlite"])


async def test_a_traces_whole_life_works_over_http(settings, clickhouse_server, monkeypatch):
    monkeypatch.setenv("TRACEWATCH_CLICKHOUSE_URL", clickhouse_server.create_database())
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_ports(1)}")
    async with open_stores(settings, Clock()) as stores:
        pipeline = Pipeline(stores)
        async with repeating("Committing", pipeline.intake.commit_waiting):
            await pipeline.send({"id": "t", "name": "shop"}, {"id": "lose-the-answer", "name": "x"})
            for each in [span(1), span(2, 1, {"output.value": "a \\ 'b'"})]:
                await pipeline.export(export(each))
                await pipeline.load(seconds=2)
        await mark_erased(stores, PROJECT, ["t"])
        await pipeline.load()
        assert await pipeline.counts() == (2, 2, 0, 0, 0)
        found = await list_traces(stores, ListTracesRequest(project_id=PROJECT, query="\\ 'b"))
        assert [(t.id, t.output_preview) for t in found.data] == [(TRACE_ID, "a \\ 'b'")]

        endless = "SELECT count() FROM system.numbers"
        with pytest.raises(TimedOut):
            await stores.clickhouse.query(endless, settings={"max_execution_time": 0.05})
        pipeline.clock.advance(days=92)
        await expire(stores)
        assert await pipeline.counts() == (0, 0, 0, 0, 0)
    assert not (settings.data_dir / "clickhouse").exists()


@pytest.mark.parametrize("copies", [1, 100, 5000])
async def test_values_of_any_size_reach_a_server_unchanged(
    settings, clickhouse_server, monkeypatch, copies
):
    monkeypatch.setenv("TRACEWATCH_CLICKHOUSE_URL", clickhouse_server.create_database())
    texts = copies * [
        "a \\ 'b' \\",
        "\t\n\0 😀 %s",
        "{text:String} -- /* `",
        " INSERT INTO t LIMIT 0;",
    ]
    sql = "SELECT {texts:Array(String)}, {text:String} IN {texts:Array(String)}, {n:UInt64}"
    async with clickhouse.open_clickhouse(settings) as store:
        [row] = await store.query(sql, {"texts": texts, "text": texts[1], "n": 2**63 + 1})
    assert tuple(row) == (texts, 1, 2**63 + 1)


async def test_a_server_that_does_not_answer_is_named_without_its_password(settings, monkeypatch):
    monkeypatch.setenv("TRACEWATCH_CLICKHOUSE_URL", f"http://me:secret@127.0.0.1:{free_ports(1)}")
    with pytest.raises(SetupError, match="Cannot open the event store") as refusal:
        async with open_stores(settings, Clock()):
            pass
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"URL": "clickhouse://me:secret@127.0.0.1:9000"}, "must start with http://"),
        ({"URL": "", "CLUSTER": "main"}, "needs TRACEWATCH_CLICKHOUSE_URL"),
        ({"URL": "http://127.0.0.1", "CLUSTER": "a' b"}, "CLUSTER is not valid"),
    ],
)
def test_a_mistaken_setting_is_named(backend, monkeypatch, variables, reason):
    for name, value in variables.items():
        monkeypatch.setenv(f"TRACEWATCH_CLICKHOUSE_{name}", value)
    with pytest.raises(SetupError, match=reason) as refusal:
        clickhouse.ClickHouseSettings.load()
    assert "secret" not in str(refusal.value)


async def test_a_replica_that_is_behind_is_asked_again_for_a_while(pipeline, monkeypatch):
    store = pipeline.stores.clickhouse

    def read_once_there_is_a_trace():
        sql = "SELECT throwIf(count() = 0, 'Behind', toInt16(289)) FROM traces"
        return store.query(sql, settings={"allow_custom_error_code_in_throwif": 1})

    monkeypatch.setattr(clickhouse, "BEHIND_PAUSES_SECONDS", [0.01])
    with pytest.raises(Unavailable):
        await read_once_there_is_a_trace()

    monkeypatch.setattr(clickhouse, "BEHIND_PAUSES_SECONDS", [0.05] * 1000)
    reading = asyncio.create_task(read_once_there_is_a_trace())
    assert (await asyncio.wait([reading], timeout=0.2))[1]
    await pipeline.send({"name": "shop"})
    await pipeline.load()
    assert await reading


def test_the_engine_takes_a_clusters_settings_and_tables(backend, tmp_path):
    """With a Keeper in memory, chDB creates replicated tables. It cannot write to them."""
    config = tmp_path / "config.xml"
    config.write_text(
        """<clickhouse>
            <zookeeper><implementation>testkeeper</implementation></zookeeper>
            <macros><replica>one</replica></macros>
        </clickhouse>"""
    )
    with closing(chdb.connect(f"{tmp_path / 'store'}?config-file={config}")) as engine:
        for name, value in (clickhouse.SESSION_SETTINGS | clickhouse.CLUSTER_SETTINGS).items():
            engine.query(f"SET {name} = {value!r}")
        for statement in 2 * schema.create_statements(on_server=True, cluster="main"):
            assert "CreateQuery" in str(engine.query(f"EXPLAIN AST {statement}"))
            engine.query(statement.replace("ON CLUSTER 'main'", "", 1))
        paths = engine.query("SELECT table, zookeeper_path FROM system.replicas", "JSONCompact")
    assert dict(json.loads(paths.bytes())["data"]) == {
        table.name: f"/clickhouse/tables/tracewatch/default/{table.name}"
        for table in (schema.DOCUMENTS, *schema.EVENT_TABLES)
    }
