import json
import random

import pytest

from tests.analytics import naive
from tests.analytics.asking import Analytics, at

ALIASES = ["error", "from", "select", "count", "timestamp", "project_id", "c0", "null", "x" * 41]
JUNK = [
    *(None, True, 0, -1, 501, 1.5, 1e308, 2**70, [], [[]], [None], {}, {"as": "a"}, ["a"] * 21),
    *("", "A", "\0", "\ud800", "1e999", "x" * 5000, "'; DROP TABLE traces; --", "position"),
    *("sum", "count", "in", "is_null", "day", "desc", "trace_cost", "generation_cost", "uniqExact"),
    *("tool.called", "issue.created", "judge.published", "trace_id", "model", "error", "bucket"),
    *("0001-01-01", "1970-01-01", "9999-12-31T23:59:59Z", "2026-09-23T00:00:00.5Z"),
]


@pytest.fixture(scope="module")
def world(sqlite_stack):
    traces = naive.random_traces(random.Random(1), 150)
    # The same trace ids, agents and tools next door must never be counted or joined.
    Analytics(sqlite_stack).send(*naive.random_traces(random.Random(2), 150))
    analytics = Analytics(sqlite_stack).send(*traces)
    return analytics, Queries(analytics, naive.events_of(traces))


class Queries:
    """Makes valid queries from what the catalog offers."""

    def __init__(self, analytics, events):
        self.events = events
        self.catalog = analytics.api.get(f"{analytics.path}/catalog").json()
        self.aggs = {
            event["name"]: {
                field["field"]: ["uniqExact", *field.get("aggs", [])]
                for field in event["dimensions"] + event["measures"]
                if field["field"] in events[event["name"]][0]
            }
            for event in self.catalog["events"]
            if event["name"] in events
        }

    def make(self, dice):
        event = dice.choice(list(self.aggs))
        aliases = iter(dice.sample(ALIASES, len(ALIASES)))
        start = dice.choice([-30 * 86_400, dice.randrange(4) * 86_400 + dice.choice([0, 30, 60])])
        query = {
            "from": event,
            "start": at(seconds=start),
            "end_exclusive": at(seconds=dice.choice([5 * 86_400, 8 * 86_400 + 30, 59 * 86_400])),
            "group_by": [self._group(dice, event, next(aliases)) for _ in range(dice.randrange(3))],
            **self._part(dice, event, aliases),
        }
        # Sums of reals can tie, or not, by a rounding error.
        exact = [m for m in query["measures"] if m["agg"] in ("count", "uniqExact", "min", "max")]
        keys = [each["as"] for each in query["group_by"] + exact]
        query["order_by"] = [
            {"measure": key, "direction": dice.choice(["asc", "desc"])}
            for key in dice.sample(keys, min(len(keys), dice.randrange(3)))
        ]
        if dice.random() < 0.3:
            query["limit"] = dice.randrange(1, 12)
        if dice.random() < 0.4:
            other = dice.choice([name for name in self.aggs if name != event])
            on = dice.choice(
                [f for f in self.aggs[event] if f in self.aggs[other] and f != "error"]
            )
            query["group_by"].append({"field": on})
            query["join"] = {"from": other, "on": on, **self._part(dice, other, aliases)}
        return query

    def _part(self, dice, event, aliases):
        return {
            "measures": [
                self._measure(dice, event, next(aliases)) for _ in range(dice.randint(1, 3))
            ],
            "filters": [self._filter(dice, event) for _ in range(dice.choice([0, 0, 1, 2]))],
        }

    def _group(self, dice, event, alias):
        if dice.random() < 0.4:
            return {"bucket": dice.choice(self.catalog["buckets"]), "as": alias}
        return {"field": dice.choice(list(self.aggs[event])), "as": alias}

    def _measure(self, dice, event, alias):
        pairs = [(field, agg) for field, aggs in self.aggs[event].items() for agg in aggs]
        field, agg = dice.choice(pairs)
        measure = {"agg": "count"} if dice.random() < 0.2 else {"agg": agg, "field": field}
        only = {"filter": self._filter(dice, event)} if dice.random() < 0.3 else {}
        return {"as": alias, **measure, **only}

    def _filter(self, dice, event):
        field, op = dice.choice(list(self.aggs[event])), dice.choice(self.catalog["filter_ops"])
        seen = [row[field] for row in self.events[event] if row[field] is not None]
        if op.startswith("is_"):
            return {"field": field, "op": op}
        value = dice.choices(seen, k=dice.randint(1, 20)) if op == "in" else dice.choice(seen)
        return {"field": field, "op": op, "value": value}


def assert_same_rows(rows, expected, query):
    assert rows == [pytest.approx(row) for row in expected], json.dumps(query)


def test_random_queries_agree_with_a_naive_evaluator(world):
    analytics, queries = world
    with_rows = 0
    for seed in range(300):
        query = queries.make(random.Random(seed))
        answer = analytics.api.post(f"{analytics.path}/query", json=query).json()
        expected = naive.answer(queries.events, query)
        assert_same_rows(answer.get("rows", answer), expected, query)
        assert answer["truncated"] == (len(expected) == query.get("limit", 500))
        with_rows += len(expected) > 1
    assert with_rows > 150


@pytest.mark.parametrize(
    ("event", "name"), [("tool.called", "tool"), ("generation.completed", "model")]
)
def test_distinct_traces_are_exact_when_the_window_cuts_through_traces(world, event, name):
    analytics, queries = world
    for day in range(8):
        query = {
            "from": event,
            "start": at(days=day, seconds=45),
            "end_exclusive": at(days=day + 2, seconds=20),
            "group_by": [{"field": name}],
            "measures": [{"as": "traces", "agg": "uniqExact", "field": "trace_id"}],
        }
        rows = analytics.api.post(f"{analytics.path}/query", json=query).json()["rows"]
        assert rows == naive.answer(queries.events, query)


@pytest.mark.parametrize(
    ("event", "agg", "name"),
    [
        ("trace.processed", "trace_cost", "agent_name"),
        ("generation.completed", "generation_cost", "model"),
    ],
)
def test_costs_agree_with_a_naive_evaluator(world, event, agg, name):
    analytics, queries = world
    query = {
        "from": event,
        "start": at(days=-1),
        "end_exclusive": at(days=9),
        "group_by": [{"field": name}, {"bucket": "day"}],
        "measures": [{"as": "estimated_cost_usd", "agg": agg}],
    }
    rows = analytics.api.post(f"{analytics.path}/query", json=query).json()["rows"]
    kept = [{key: row[key] for key in (name, "bucket", "estimated_cost_usd")} for row in rows]
    assert_same_rows(kept, naive.answer(queries.events, query), query)


def places(value):
    """Every container and key in a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def mutate(dice, query):
    container, key = dice.choice(list(places(query)))
    match dice.randrange(6):
        case 0:
            del container[key]
        case 1 if isinstance(container, list):
            container += [container[key]] * dice.choice([1, 20])
        case 1 | 2 if isinstance(container, dict):
            container[dice.choice(["field", "value", "bucket", "as", "other"])] = container[key]
        case _:
            container[key] = dice.choice(JUNK)


def test_a_mutated_query_is_answered_or_refused_with_a_reason(world):
    analytics, queries = world
    statuses = []
    for seed in range(800):
        dice = random.Random(seed)
        query = queries.make(dice)
        for _ in range(dice.choice([1, 1, 2])):
            mutate(dice, query)
            query = json.loads(json.dumps(query))
        response = analytics.api.post(f"{analytics.path}/query", content=json.dumps(query))
        assert response.status_code in (200, 400), (response.text, query)
        assert response.json().keys() >= ({"rows"} if response.is_success else {"detail"})
        assert response.is_success or len(response.json()["detail"]) > 10
        statuses.append(response.status_code)
    assert min(statuses.count(200), statuses.count(400)) > 80
