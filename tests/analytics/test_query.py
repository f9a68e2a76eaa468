import grpc
import pytest
from google.protobuf.timestamp_pb2 import Timestamp

from tests.analytics.asking import (
    CALLS,
    COUNT,
    START,
    TOOLS,
    TRACES,
    WINDOW,
    Analytics,
    at,
    by,
    call,
    join,
    measure,
    tool,
    trace,
    where,
)
from tests.support.stack import ADMIN_KEY, bearer
from tracewatch.analytics.v1 import query_pb2 as pb
from tracewatch.analytics.v1.query_pb2_grpc import QueryServiceStub


@pytest.fixture(scope="module")
def analytics(sqlite_stack):
    return Analytics(sqlite_stack).send(
        trace(call("gpt-4o", 100, 50, duration_ms=500), tool("search"), duration_ms=10, user_id=42),
        trace(tool("search", error="no"), started_at=at(hours=23, minutes=30), error="no"),
        trace(
            name="billing", started_at=at(days=8, hours=14, minutes=5, seconds=9), duration_ms=20
        ),
    )


def test_the_catalog_lists_events_fields_and_limits(analytics):
    catalog = analytics.api.get(f"{analytics.path}/catalog").json()
    events = {event["name"]: event for event in catalog.pop("events")}

    assert catalog == {
        "filter_ops": ["eq", "neq", "gt", "gte", "lt", "lte", "in", "is_null", "is_not_null"],
        "buckets": ["minute", "hour", "day", "week", "month"],
        "limits": {
            "max_group_by": 4,
            "max_measures": 16,
            "max_filters": 16,
            "max_order_by": 4,
            "max_in_values": 20,
            "max_rows": 500,
            "max_window_days": 90,
        },
    }
    assert len(events) == 12
    assert events["issue.slack_sent"] == {
        "name": "issue.slack_sent",
        "dimensions": [
            {"field": name, "type": "string"}
            for name in ("actor", "surface", "user_id", "api_key_id")
        ],
        "measures": [],
        "cost_measures": [],
    }
    assert {"field": "total_tokens", "type": "number", "aggs": ["sum"]} in events[TRACES][
        "measures"
    ]
    assert events[TRACES]["cost_measures"] == ["trace_cost"]
    assert events[CALLS]["cost_measures"] == ["generation_cost"]


def test_everything_in_the_catalog_can_be_queried(analytics):
    for event in analytics.api.get(f"{analytics.path}/catalog").json()["events"]:
        for field in event["dimensions"] + event["measures"]:
            name = field["field"]
            measures = [measure(agg, name) for agg in ["uniqExact", *field.get("aggs", [])]]
            analytics.rows(event["name"], measures, group_by=by(name), **where(name, "in", ["1"]))


def test_an_answer_has_rows_truncated_and_window(analytics):
    assert analytics.post(TRACES, [COUNT], start="2026-09-01T02:00:00.000+02:00").json() == {
        "rows": [{"n": 3}],
        "truncated": False,
        "window": WINDOW,
    }


@pytest.mark.parametrize(("limit", "truncated"), [(1, True), (2, True), (3, False)])
def test_rows_are_truncated_when_they_reach_the_limit(analytics, limit, truncated):
    answer = analytics.post(TRACES, [COUNT], group_by=by("agent_name"), limit=limit).json()
    assert (len(answer["rows"]), answer["truncated"]) == (min(limit, 2), truncated)


@pytest.mark.parametrize(
    ("bucket", "labels"),
    [
        ("minute", ["2026-09-23 00:00:00", "2026-09-23 23:30:00", "2026-10-01 14:05:00"]),
        ("hour", ["2026-09-23 00:00:00", "2026-09-23 23:00:00", "2026-10-01 14:00:00"]),
        ("day", ["2026-09-23", "2026-10-01"]),
        ("week", ["2026-09-20", "2026-09-27"]),
        ("month", ["2026-09-01", "2026-10-01"]),
    ],
)
def test_a_bucket_is_named_by_its_start(analytics, bucket, labels):
    rows = analytics.rows(TRACES, [COUNT], group_by=[{"bucket": bucket}])
    assert [row["bucket"] for row in rows] == labels


@pytest.mark.parametrize("year", ["0001", "1970", "2026", "9999"])
def test_of_nothing_counts_are_zero_and_the_rest_null(analytics, year):
    aggs = ["uniqExact", "sum", "avg", "min", "max", "p50"]
    window = {"start": f"{year}-01-01", "end_exclusive": f"{year}-02-01"}
    for field in ("error", "duration_ms"):
        row = analytics.row(TOOLS, [COUNT, *(measure(agg, field) for agg in aggs)], **window)
        assert row == {"n": 0, "uniqexact": 0, "sum": 0} | dict.fromkeys(aggs[2:])


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        (("user_id", "eq", 42), 1),
        (("user_id", "eq", ""), 2),
        (("user_id", "is_null"), 0),
        (("root_duration_ms", "gt", "10"), 1),
        (("root_duration_ms", "neq", 10), 1),
        (("root_duration_ms", "is_null"), 1),
        (("error_count", "gt", -0.5), 3),
        (("estimated_cost_basis", "eq", "complete"), 1),
    ],
)
def test_a_filter_reads_its_value_as_the_fields_type(analytics, condition, count):
    assert analytics.row(TRACES, [COUNT], **where(*condition)) == {"n": count}


def test_a_join_takes_as_many_long_keys_as_there_are_rows(sqlite_stack):
    names = [f"{number:03}" + "😀" * 497 for number in range(500)]
    analytics = Analytics(sqlite_stack).send(*(trace(tool("a"), name=name) for name in names))
    rows = analytics.rows(TRACES, [COUNT], **join())
    assert rows == [{"agent_name": name, "n": 1, "calls": 1} for name in names]


def test_a_query_at_every_limit_runs(analytics):
    rows = analytics.rows(
        TOOLS,
        [COUNT | {"as": f"n{number}"} for number in range(16)],
        start=at(),
        end_exclusive=at(days=90),
        filters=[{"field": "tool", "op": "in", "value": ["search"] * 20}] * 16,
        group_by=by("tool", "actor", "surface", "release"),
        order_by=[{"measure": f"n{number}"} for number in range(4)],
        limit=500,
    )
    assert [row["n15"] for row in rows] == [2]


def test_unknown_keys_are_refused(analytics):
    assert "Unknown key: groupBy" in analytics.post(TRACES, [COUNT], groupBy=[]).json()["detail"]


def test_only_a_key_that_can_read_the_project_is_answered(sqlite_stack, analytics):
    keys = {
        200: sqlite_stack.create_key("read", analytics.project),
        403: sqlite_stack.create_key("ingest"),
        404: sqlite_stack.create_key("admin", sqlite_stack.create_project()),
        401: None,
    }
    query = {"from": TRACES, "measures": [COUNT], **WINDOW}
    for status, key in keys.items():
        with sqlite_stack.client(key) as api:
            assert api.get(f"{analytics.path}/catalog").status_code == status
            assert api.get(analytics.path, params={"view": "roi"}).status_code == status
            assert api.post(f"{analytics.path}/query", json=query).status_code == status
    assert analytics.api.post("/projects/nope/analytics/query", json=query).status_code == 404


def test_grpc_takes_and_gives_typed_messages(sqlite_stack, analytics):
    start = int(START.timestamp())
    request = pb.RunQueryRequest(
        project_id=analytics.project,
        event=CALLS,
        start=Timestamp(seconds=start),
        end_exclusive=Timestamp(seconds=start + 60),
        measures=[
            pb.Measure(alias="n", agg=pb.AGGREGATION_COUNT),
            pb.Measure(alias="speed", agg=pb.AGGREGATION_AVG, field="tps"),
            pb.Measure(alias="cost", agg=pb.AGGREGATION_GENERATION_COST),
        ],
        group_by=[pb.Group(field="model")],
    )
    with sqlite_stack.channel("analytics") as channel:
        run = QueryServiceStub(channel).RunQuery
        [row] = run(request, metadata=bearer(ADMIN_KEY)).rows
        request.filters.add(field="tps", op=pb.OPERATOR_GT).value.number = float("nan")
        with pytest.raises(grpc.RpcError) as refusal:
            run(request, metadata=bearer(ADMIN_KEY))

    cells = row.cells.by_alias
    assert (cells["model"].text, cells["n"].integer, cells["speed"].number) == ("gpt-4o", 1, 100)
    assert row.generation_cost == pb.GenerationCost(estimated_cost_usd=0.00075, priced=True)
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
