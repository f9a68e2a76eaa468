"""Views of traces that arrive in pieces, or near midnight."""

from tests.analytics.asking import (
    COUNT,
    START,
    TRACES,
    Analytics,
    at,
    by,
    tool,
    trace,
)
from tests.support.waiting import eventually

ROOT = 1
SEARCH = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
CHAT = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.input_tokens": 1000,
}


def span(number, second, attributes):
    began = (int(START.timestamp()) + second) * 10**9
    return {
        "traceId": "ab" * 16,
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == ROOT else f"{ROOT:016x}",
        "name": "step",
        "startTimeUnixNano": began,
        "endTimeUnixNano": began + 10**9,
        "attributes": [
            {"key": key, "value": {"stringValue" if isinstance(value, str) else "intValue": value}}
            for key, value in attributes.items()
        ],
    }


def export(analytics, *spans):
    body = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
    headers = {"x-project-id": analytics.project}
    analytics.api.post("/v1/traces", json=body, headers=headers).raise_for_status()


def test_a_trace_without_its_root_has_no_status_and_counts_once_when_the_rest_arrives(odd_stack):
    analytics = Analytics(odd_stack)
    export(analytics, span(2, 20, SEARCH), span(3, 21, CHAT))
    analytics.wait_for(1)

    unknown = {"p50": None, "p95": None, "error_rate": None, "root_status_known": 0}
    counts = {"traces": 1, "failed_runs": 0}
    assert analytics.view("window")["totals"] == counts | unknown | {"root_absent": 1}
    assert analytics.rows(TRACES, [COUNT], group_by=by("root_status_code", "surface")) == [
        {"root_status_code": "", "surface": "otlp", "n": 1}
    ]

    export(
        analytics,
        span(ROOT, 0, {"gen_ai.agent.name": "late"}),
        span(4, 5, SEARCH),
        span(5, 6, CHAT),
    )
    eventually(lambda: analytics.view("window")["totals"]["root_status_known"])

    known = {"p50": 1000, "p95": 1000, "error_rate": 0, "root_status_known": 1}
    assert analytics.view("window")["totals"] == counts | known | {"root_absent": 0}
    [search] = analytics.view("tool_aggregates")["comparison"]
    assert (search["calls"], search["traces"]) == (2, 1)
    models = analytics.view("model_scorecard")
    assert [(row["traces"], row["tokens"]) for row in models["rows"]] == [(1, 2000)]
    assert models["total_tokens"] == 2000
    eventually(lambda: analytics.view("roi")["counts"]["agents"])
    assert analytics.view("roi")["counts"]["lifetime_traces"] == 1


def test_the_hosts_time_zone_moves_no_event_to_another_day(odd_stack):
    late = at(days=7, hours=23, minutes=30)
    analytics = Analytics(odd_stack).send(trace(tool("search"), started_at=late))

    for step, date in {"day": "2026-09-30", "week": "2026-09-27", "month": "2026-09-01"}.items():
        traces = analytics.view("base", granularity=step)["traces"]
        tools = analytics.view("tool_aggregates", granularity=step)["volume"]
        assert [point["date"] for point in traces if point["value"]] == [date]
        assert [point["date"] for point in tools if point["values"]] == [date]
