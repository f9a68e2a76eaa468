import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.analytics import naive
from tests.analytics.asking import (
    CALLS,
    COUNT,
    GENERATION_COST,
    TOOLS,
    TRACE_COST,
    TRACES,
    WINDOW,
    Analytics,
    at,
    by,
    call,
    measure,
    tool,
    trace,
)
from tests.support.stack import SERVICE_KEY, bearer
from tracewatch.analytics.v1 import events_pb2 as pb
from tracewatch.analytics.v1.events_pb2_grpc import EventServiceStub
from tracewatch_common.clock import to_timestamp

STATUS = {"field": "root_status_code", "op": "eq"}
LATENCY = [measure("p50", "root_duration_ms"), measure("p95", "root_duration_ms")]
RUNS = [
    COUNT | {"as": "traces"},
    COUNT | {"as": "failed_runs", "filter": STATUS | {"value": "ERROR"}},
    COUNT | {"as": "root_absent", "filter": STATUS | {"value": ""}},
    COUNT | {"as": "root_status_known", "filter": STATUS | {"op": "neq", "value": ""}},
]
TOKENS = [measure("sum", name, name) for name in ("input_tokens", "output_tokens")]
STEPS = {"day": 61, "week": 9, "month": 2}


@pytest.fixture(scope="module", params=[0, 120], ids=["empty", "busy"])
def analytics(request, sqlite_stack):
    Analytics(sqlite_stack).send(*naive.random_traces(random.Random(4), 20))
    traces = naive.random_traces(random.Random(3), request.param)
    return Analytics(sqlite_stack).send(*traces) if traces else Analytics(sqlite_stack)


def error_rate(row):
    return row["failed_runs"] / row["root_status_known"] if row["root_status_known"] else None


def cost_rows(analytics, *measures, **keys):
    rows = analytics.rows(TRACES, [TRACE_COST, *measures], **keys)
    return [{key: row[key] for key in row if key != "attribution"} for row in rows]


def by_step(step, *fields):
    return {"group_by": [{"bucket": step, "as": "date"}, *by(*fields)]}


def assert_series(series, step, rows, empty):
    """It has the query's rows, and `empty` in every other step of the window."""
    dates = [point["date"] for point in series]
    assert (len(dates), dates) == (STEPS[step], sorted(set(dates)))
    found = {row["date"]: row for row in rows}
    assert found.keys() <= {*dates}
    assert series == [found.get(date, empty | {"date": date}) for date in dates]


def values_by_date(rows, name, value):
    points = {}
    for row in rows:
        points.setdefault(row["date"], {"date": row["date"], "values": {}})["values"][row[name]] = (
            row[value]
        )
    return points.values()


@pytest.mark.parametrize("step", STEPS)
def test_the_window_view_equals_its_queries(analytics, step):
    view = analytics.view("window", granularity=step)

    totals = analytics.row(TRACES, RUNS + LATENCY)
    assert view["totals"] == totals | {"error_rate": error_rate(totals)}
    assert [view["cost"]] == cost_rows(analytics)
    assert view["coverage"]["window_traces"] == totals["traces"]
    assert view["latency"]["granularity"] == step
    latency = analytics.rows(TRACES, LATENCY, **by_step(step))
    assert_series(view["latency"]["points"], step, latency, {"p50": None, "p95": None})


@pytest.mark.parametrize("step", STEPS)
def test_the_base_view_equals_its_queries(analytics, step):
    view = analytics.view("base", granularity=step)

    errors = [*RUNS, measure("sum", "error_count", "span_errors")]
    for key, measures in {
        "traces": [COUNT | {"as": "value"}],
        "errors": errors,
        "tokens": TOKENS,
    }.items():
        rows = analytics.rows(TRACES, measures, **by_step(step))
        assert_series(view[key], step, rows, {each["as"]: 0 for each in measures})
    [no_cost] = cost_rows(analytics, RUNS[0], start=at(days=-20), end_exclusive=at(days=-19))
    assert_series(view["cost"], step, cost_rows(analytics, RUNS[0], **by_step(step)), no_cost)
    models = analytics.rows(CALLS, [GENERATION_COST], **by_step(step, "model"))
    priced = values_by_date((row for row in models if row["priced"]), "model", "estimated_cost_usd")
    assert_series(view["cost_by_model"], step, priced, {"values": {}})
    assert view["cost_by_model_coverage"] == "all"


def test_the_agent_scorecard_equals_its_query(analytics):
    tools = {"from": TOOLS, "on": "agent_name", "measures": [measure("uniqExact", "tool", "tools")]}
    busiest = [{"measure": "traces", "direction": "desc"}]
    rows = cost_rows(
        analytics, *RUNS, *LATENCY, group_by=by("agent_name"), order_by=busiest, join=tools
    )

    same = ["traces", "p50", "p95", "root_status_known", "cost_source"]
    same += ["cost_lower_bound_reasons", "model_breakdown_truncated"]
    assert analytics.view("agent_scorecard")["rows"] == [
        {
            **{key: row[key] for key in same},
            "agent": row["agent_name"],
            "error_rate": error_rate(row),
            "tools_used": row["tools"] or 0,
            "tools_used_is_lower_bound": False,
            "tokens": row["total_tokens"],
            "cost": row["estimated_cost_usd"],
            "cost_is_lower_bound": row["cost_lower_bound"],
        }
        for row in rows
    ]


def test_the_tool_aggregates_equal_their_queries(analytics):
    view = analytics.view("tool_aggregates")

    assert view.keys() == {"comparison", "volume", "failing_volume", "error_concentration"}
    measures = [
        COUNT | {"as": "calls"},
        measure("sum", "error", "errors"),
        measure("avg", "error", "error_rate"),
        measure("p50", "duration_ms"),
        measure("p95", "duration_ms"),
        measure("uniqExact", "trace_id", "traces"),
        TOKENS[1],
    ]
    most_called = [{"measure": "calls", "direction": "desc"}]
    tools = analytics.rows(TOOLS, measures, group_by=by("tool"), order_by=most_called)
    assert view["comparison"] == [pytest.approx(row) for row in tools]
    failed = [{"field": "error", "op": "eq", "value": 1}]
    for key, filters in {"volume": [], "failing_volume": failed}.items():
        rows = analytics.rows(TOOLS, [COUNT], filters=filters, **by_step("day", "tool"))
        assert_series(view[key], "day", values_by_date(rows, "tool", "n"), {"values": {}})
    most_errors = {
        "group_by": by("span_name"),
        "order_by": [{"measure": "errors", "direction": "desc"}],
    }
    spans = analytics.rows("span.errored", [COUNT | {"as": "errors"}], **most_errors)
    errors = analytics.row(TRACES, [measure("sum", "error_count")])["sum"]
    assert view["error_concentration"] == {
        "rows": [row | {"rate": row["errors"] / errors} for row in spans],
        "total_error_spans": errors,
        "truncated": False,
    }


def test_the_model_scorecard_equals_its_queries(analytics):
    view = analytics.view("model_scorecard")

    measures = [measure("uniqExact", "trace_id", "traces"), measure("avg", "tps", "avg_speed")]
    rows = analytics.rows(CALLS, [*measures, *TOKENS, GENERATION_COST], group_by=by("model"))
    rows = [row | {"tokens": row["input_tokens"] + row["output_tokens"]} for row in rows]
    assert view.pop("rows") == sorted(rows, key=lambda row: -row["tokens"])
    assert view.pop("cost_attribution_coverage") == "all"
    assert [view] == cost_rows(analytics)


def test_the_roi_view_equals_its_queries(analytics):
    view = analytics.view("roi")

    days = analytics.rows(TRACES, [COUNT, measure("sum", "error_count")], **by_step("day"))
    for key, alias in {"traces": "n", "errors": "sum"}.items():
        shown = {point["date"]: point["value"] for point in view["base"][key] if point["value"]}
        assert shown == {day["date"]: day[alias] for day in days if day[alias]}
    counts = analytics.row(
        TRACES, [measure("uniqExact", "agent_name", "agents"), COUNT | {"as": "lifetime_traces"}]
    )
    assert view["counts"] == counts | {"issues": 0, "resolved": 0}
    assert view["state"] == ("waiting" if days else "connect")


def test_coverage_tells_what_the_project_and_the_window_carry(sqlite_stack):
    analytics = Analytics(sqlite_stack).send(
        trace(call("gpt-4o", 1, 1), duration_ms=5),
        trace(call("gpt-4o", 1, 1), call(None)),
        trace(),
        trace(tool("search"), started_at=at(days=-60)),
    )
    coverage = analytics.view("window")["coverage"]

    assert {name: tuple(counts.values()) for name, counts in coverage["window"].items()} == {
        "root_status": (3, 3),
        "root_duration": (1, 3),
        "agents": (3, 3),
        "tools": (0, 3),
        "tokens": (1, 2),
        "model": (1, 2),
        "provider": (0, 2),
        "cost_basis": (2, 2),
    }
    assert coverage["capability"] == dict.fromkeys(coverage["window"], True) | {"provider": False}


def test_tokens_that_belong_to_no_call_are_covered_but_not_attributed(sqlite_stack):
    agent = call("gpt-4o", 1000, 0, id="agent", type="span")
    analytics = Analytics(sqlite_stack).send(trace(agent, call("gpt-4o", parent_id="agent")))

    assert analytics.view("window")["coverage"]["capability"]["tokens"]
    models = analytics.view("model_scorecard")
    assert (models["estimated_cost_usd"], models["cost_attribution_coverage"]) == (0.0025, "none")
    assert analytics.view("base")["cost_by_model_coverage"] == "none"


def test_error_concentration_is_a_share_of_all_errors_when_it_is_cut_short(sqlite_stack):
    failures = (tool(f"tool-{number}", error="no") for number in range(200))
    errors = (
        Analytics(sqlite_stack)
        .send(trace(*failures))
        .view("tool_aggregates")["error_concentration"]
    )
    assert (len(errors["rows"]), errors["total_error_spans"], errors["truncated"]) == (
        100,
        200,
        True,
    )
    assert errors["rows"][0]["rate"] == 1 / 200


def test_a_view_with_too_many_names_keeps_the_largest_and_says_so(sqlite_stack):
    calls = [tool("zoom"), tool("zoom"), *(tool(f"tool-{number}") for number in range(5000))]
    view = Analytics(sqlite_stack).send(trace(*calls)).view("tool_aggregates")
    assert (len(view["comparison"]), view["comparison"][0]["tool"]) == (5000, "zoom")
    assert view["truncated"]


def test_reported_events_count_once_however_often_they_are_sent(stack):
    analytics = Analytics(stack).send(trace())
    now = datetime.now(UTC)
    events = [
        pb.ReportedEvent(
            id=f"event-{kind}",
            project_id=analytics.project,
            kind=kind,
            occurred_at=to_timestamp(now),
            issue_created_at=to_timestamp(now - timedelta(hours=36)),
            actor="api_key",
            surface="dashboard",
            api_key_id="key",
        )
        for kind in pb.EventKind.values()[1:]
    ]
    with stack.channel("analytics") as channel:
        for batch in (events[:3], events + events, events, []):
            request = pb.RecordEventsRequest(events=batch)
            EventServiceStub(channel).RecordEvents(request, metadata=bearer(SERVICE_KEY))

    today = {"start": f"{now:%F}", "end_exclusive": f"{now + timedelta(days=1):%F}"}
    for event in analytics.api.get(f"{analytics.path}/catalog").json()["events"][4:]:
        rows = analytics.rows(
            event["name"], [COUNT], group_by=by("actor", "surface", "api_key_id"), **today
        )
        assert rows == [{"actor": "api_key", "surface": "dashboard", "api_key_id": "key", "n": 1}]
    assert Analytics(stack).row("issue.created", [COUNT], **today) == {"n": 0}
    roi = analytics.view("roi")
    assert roi["state"] == "populated"
    assert roi["counts"] == {"agents": 1, "lifetime_traces": 1, "issues": 1, "resolved": 1}
    on_the_day = {
        key: point["value"]
        for key, series in roi["base"].items()
        for point in series
        if point["date"] == today["start"]
    }
    assert on_the_day == {
        "caught": 1,
        "resolved": 1,
        "dismissed": 1,
        "artifact_iterations": 1,
        "resolution_days": 1.5,
        "traces": 0,
        "errors": 0,
    }


@pytest.mark.parametrize("name", ["agent_scorecard", "model_scorecard", "tool_aggregates"])
def test_an_older_path_gives_the_same_view_and_says_it_is_deprecated(analytics, name):
    window = {"start": WINDOW["start"], "endExclusive": WINDOW["end_exclusive"]}
    older = analytics.api.get(
        f"/projects/{analytics.project}/{name.replace('_', '-')}", params=window
    )
    assert older.json() == analytics.view(name)
    assert "deprecation" in older.headers


def test_the_model_scorecards_end_is_optional(analytics):
    def read(**end):
        parameters = {"view": "model_scorecard", "start": WINDOW["start"], **end}
        return analytics.api.get(analytics.path, params=parameters).json()

    assert read() == read(end=WINDOW["end_exclusive"]) == analytics.view("model_scorecard")
    assert read(end="2026-09-02")["rows"] == []


@pytest.mark.parametrize(
    ("parameters", "detail"),
    [
        ({}, "view is required"),
        ({"view": "base"}, "The base view requires start"),
        (
            {"view": "window", "start": at(), "end": at(days=1)},
            "The window view requires endExclusive",
        ),
        (
            {"view": "model_scorecard", "end": at(), **WINDOW},
            "end cannot be given together with endExclusive",
        ),
        (
            {"view": "base", **WINDOW, "start": at(seconds=0.5)},
            "start and endExclusive must be second-aligned UTC",
        ),
        (
            {"view": "base", **WINDOW, "start": "1970-01-01"},
            "Window exceeds 3660 days; use a coarser granularity",
        ),
        (
            {"view": "base", **WINDOW, "granularity": "hour"},
            "granularity must be one of day, week, month",
        ),
    ],
)
def test_a_bad_view_request_is_refused_by_name(analytics, parameters, detail):
    response = analytics.api.get(analytics.path, params=parameters)
    assert (response.status_code, response.json()) == (400, {"detail": detail})


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("year", ["0001", "1970", "9999"])
def test_a_window_at_the_ends_of_time_is_answered_or_refused(analytics, year, step):
    window = {
        "start": f"{year}-01-01",
        "end_exclusive": f"{year}-12-31T23:59:59Z",
        "granularity": step,
    }
    for name in ("window", "base", "tool_aggregates"):
        response = analytics.api.get(analytics.path, params={"view": name, **window})
        assert response.status_code == (400 if year == "0001" else 200)
