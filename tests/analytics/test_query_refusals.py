import pytest

from tests.analytics.asking import (
    CALLS,
    COUNT,
    GENERATION_COST,
    TOOLS,
    TRACE_COST,
    TRACES,
    Analytics,
    at,
    by,
    join,
    measure,
    where,
)

ANY_FILTER = {"field": "actor", "op": "is_null"}


def query(event=TRACES, *measures, **keys):
    return {"event": event, "measures": measures or [COUNT], **keys}


REFUSALS = [
    ("Unknown event: nope", query("nope")),
    ("measures is required", query() | {"measures": []}),
    ("Unknown field: trace_id", query(TRACES, measure("uniqExact", "trace_id"))),
    ("Unknown field: agent_name", query(CALLS, group_by=by("agent_name"))),
    ("Unknown field: model", query(TOOLS, **where("model", "eq", "a"))),
    ("sum is not valid for tool", query(TOOLS, measure("sum", "tool"))),
    ("avg is not valid for total_tokens", query(TRACES, measure("avg", "total_tokens"))),
    ("count does not take a field", query(TOOLS, measure("count", "tool"))),
    ("p95 requires a field", query(TOOLS, {"as": "a", "agg": "p95"})),
    ("trace_cost is not valid on tool.called", query(TOOLS, TRACE_COST)),
    ("generation_cost is not valid on trace.processed", query(TRACES, GENERATION_COST)),
    ("Only one cost measure is allowed", query(TRACES, TRACE_COST, TRACE_COST | {"as": "b"})),
    ("trace_cost does not take a field", query(TRACES, TRACE_COST | {"field": "input_tokens"})),
    ("trace_cost does not take a filter", query(TRACES, TRACE_COST | {"filter": ANY_FILTER})),
    ("generation_cost requires grouping by model", query(CALLS, GENERATION_COST)),
    (
        "generation_cost requires grouping by model",
        query(CALLS, GENERATION_COST, group_by=[{"field": "model", "as": "m"}]),
    ),
    ('A measure requires an alias in "as"', query(TRACES, {"agg": "count"})),
    *(
        (f"Invalid alias: {bad}", query(TRACES, COUNT | {"as": bad}))
        for bad in ("", "N", "1a", "a\n", "a" * 42)
    ),
    ("Duplicate alias: n", query(TRACES, COUNT, COUNT)),
    ("Duplicate alias: bucket", query(group_by=[{"bucket": "day"}, {"bucket": "hour"}])),
    ("Duplicate alias: attribution", query(TRACES, TRACE_COST, COUNT | {"as": "attribution"})),
    ("A group requires a bucket or a field", query(group_by=[{}])),
    ("Unknown order field: m", query(order_by=[{"measure": "m"}])),
    ("Unknown order field: calls", query(**join(order_by=[{"measure": "calls"}]))),
    ("start and endExclusive must be second-aligned UTC", query(start=at(milliseconds=1))),
    ("Window exceeds 90 days", query(start=at(), end_exclusive=at(days=90, seconds=1))),
    ("start must be before endExclusive", query(start=at(), end_exclusive=at())),
    ("in filters accept at most 20 values", query(**where("actor", "in", ["a"] * 21))),
    ("in filters require a non-empty array", query(**where("actor", "in", []))),
    ("eq filters require one string or number", query(**where("actor", "eq", ["a"]))),
    ("is_null filters take no value", query(**where("actor", "is_null", "a"))),
    ("Filters on error require a number", query(TOOLS, **where("error", "eq", "yes"))),
    ("Filters on user_id require a string", query(**where("user_id", "eq", 2**60))),
    ("Join must use a different event", query(**join(TRACES))),
    ("Unknown field: agent_name", query(**join(CALLS))),
    ("Duplicate alias: n", query(**join(measures=[COUNT]))),
    (
        "Joined measures cannot be cost measures",
        query(TOOLS, **join(TRACES, measures=[TRACE_COST])),
    ),
    ("Join requires grouping by user_id under its default alias", query(**join(on="user_id"))),
    ("measures accepts at most 16 entries", query(TRACES, *[COUNT] * 17)),
    ("group_by accepts at most 4 entries", query(group_by=by("actor") * 5)),
    ("order_by accepts at most 4 entries", query(order_by=[{"measure": "n"}] * 5)),
    ("filters accepts at most 16 entries", query(filters=[ANY_FILTER] * 17)),
    ("limit must be from 1 to 500", query(limit=0)),
    ("limit must be from 1 to 500", query(limit=501)),
]


@pytest.mark.parametrize(("detail", "invalid"), REFUSALS)
def test_an_invalid_query_is_refused_by_name(sqlite_stack, detail, invalid):
    response = Analytics(sqlite_stack).post(**invalid)
    assert (response.status_code, response.json()) == (400, {"detail": detail})
