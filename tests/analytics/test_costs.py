import random
from uuid import uuid4

import pytest

from tests.analytics.asking import (
    CALLS,
    GENERATION_COST,
    TRACE_COST,
    TRACES,
    Analytics,
    by,
    call,
    measure,
    trace,
)

# $3 input, $15 output, $0.30 cache read and $3.75 cache write, per million.
SONNET = "claude-3-7-sonnet-20250219"


def private_model():
    """Prices serve the whole installation, so each test has names of its own."""
    return f"private-{uuid4().hex}"


def set_price(analytics, model, **rates):
    analytics.api.put("/prices/own", json={"model": model, **rates}).raise_for_status()


def cost_of(analytics):
    cost = analytics.row(TRACES, [TRACE_COST])
    assert cost.pop("pricing_fetched_at")
    return cost


def cached(read, write=None):
    return {"cache_read_input_tokens": read, "cache_creation_input_tokens": write}


def total(tokens):
    return {"llm.token_count.total": tokens}


REASONING = {"reasoning_output_tokens": 900}
TWICE = {
    "gen_ai.usage.input_tokens": 1000,
    "llm.token_count.prompt": 1000,
    "llm.token_count.prompt_details.audio": 400,
}
TOKEN_CASES = {
    "cache within input": (
        [call(SONNET, 90_000, 0, cached(88_000, 1500))],
        (90_000, 0, 500 * 3 + 88_000 * 0.3 + 1500 * 3.75),
    ),
    "cache beside input": ([call(SONNET, 300, 0, cached(4000))], (4300, 0, 300 * 3 + 4000 * 0.3)),
    "a total that decides the cache": (
        [call(SONNET, 4000, 200, cached(1000), attributes=total(5200))],
        (5000, 200, 4000 * 3 + 1000 * 0.3 + 200 * 15),
    ),
    "reasoning within output": ([call(SONNET, 0, 2000, REASONING)], (0, 2000, 2000 * 15)),
    "a total that decides the reasoning": (
        [call(SONNET, 100, 2000, REASONING, attributes=total(3000))],
        (100, 2900, 100 * 3 + 2900 * 15),
    ),
    "one count under several names": (
        [call(SONNET, 1000, 10, attributes=TWICE)],
        (1000, 10, 1000 * 3 + 10 * 15),
    ),
    "a parent that repeats its children": (
        [
            call(SONNET, 6000, 1000, id="agent", type="span"),
            call(SONNET, 2500, 500, parent_id="agent"),
            call(SONNET, 3500, 500, parent_id="agent"),
        ],
        (6000, 1000, 6000 * 3 + 1000 * 15),
    ),
    "a routed and dated name": (
        [call("openai/gpt-4o-2024-08-06", 1000, 100)],
        (1000, 100, 1000 * 2.5 + 100 * 10),
    ),
    "a tier for each call, not for their sum": (
        [call("gemini-2.5-pro", size, 10) for size in (150_000, 150_000, 250_000)],
        (550_000, 30, 300_000 * 1.25 + 250_000 * 2.5 + 20 * 10 + 10 * 15),
    ),
}


@pytest.mark.parametrize("case", TOKEN_CASES)
def test_tokens_are_counted_once_and_charged_at_their_own_rates(sqlite_stack, case):
    spans, (input_tokens, output_tokens, millionths) = TOKEN_CASES[case]
    analytics = Analytics(sqlite_stack).send(trace(*spans))
    sums = [measure("sum", "input_tokens", "input"), measure("sum", "output_tokens", "output")]

    of_trace = analytics.row(TRACES, [TRACE_COST, *sums])
    of_calls = analytics.row(CALLS, [GENERATION_COST, *sums], group_by=by("model"))

    for row in (of_trace, of_calls):
        assert (row["input"], row["output"]) == (input_tokens, output_tokens)
        assert row["estimated_cost_usd"] == pytest.approx(millionths / 1e6)
    assert (of_trace["cost_lower_bound"], of_trace["priced_token_share"]) == (False, 1)


def test_a_call_without_usage_is_unknown_and_not_free(sqlite_stack):
    analytics = Analytics(sqlite_stack).send(trace(call("gpt-4o")))

    cost = cost_of(analytics)
    assert (cost["estimated_cost_usd"], cost["priced_token_share"]) == (None, None)
    assert (cost["cost_lower_bound"], cost["cost_lower_bound_reasons"]) == (True, ["missing_usage"])
    assert analytics.rows(CALLS, [GENERATION_COST], group_by=by("model")) == [
        {"model": "gpt-4o", "estimated_cost_usd": None, "priced": False}
    ]
    assert analytics.view("window")["coverage"]["window"]["tokens"] == {
        "observed": 0,
        "eligible": 1,
    }


def test_a_model_is_unpriced_then_priced_at_query_time_then_stored_for_good(stack):
    model = private_model()
    spans = [call("gpt-4o", 1000, 0), call(model, 2000, 1000, cached(500, 100))]
    analytics = Analytics(stack).send(trace(*spans), trace(call(model, 1000, 0), name="private"))
    neighbour = Analytics(stack).send(trace(call(model, 1000, 0)))
    unpriced = {
        "estimated_cost_usd": 0.0025,
        "priced_tokens": 1000,
        "total_tokens": 5000,
        "priced_token_share": 0.2,
        "unpriced_models": [model],
        "cost_source": "stored",
        "cost_lower_bound": True,
        "cost_lower_bound_reasons": ["unpriced_models"],
        "model_breakdown_truncated": False,
        "attribution": {"coverage": "none", "values": {}},
    }
    assert cost_of(analytics) == unpriced
    assert analytics.rows(
        TRACES,
        [measure("sum", "cost_priced_tokens")],
        group_by=by("estimated_cost_basis", "cost_unpriced_models"),
    ) == [
        {"estimated_cost_basis": "", "cost_unpriced_models": model, "sum": 0},
        {"estimated_cost_basis": "partial", "cost_unpriced_models": model, "sum": 1000},
    ]

    set_price(analytics, model.upper(), input=10, output=20, cache_read=1)
    complete = unpriced | {
        "estimated_cost_usd": 0.048,
        "priced_tokens": 5000,
        "priced_token_share": 1,
        "unpriced_models": [],
        "cost_lower_bound": False,
        "cost_lower_bound_reasons": [],
    }
    by_model = [
        {"model": model, "estimated_cost_usd": 0.0455, "priced": True},
        {"model": "gpt-4o", "estimated_cost_usd": 0.0025, "priced": True},
    ]
    dearest_first = {
        "group_by": by("model"),
        "order_by": [{"measure": "cost", "direction": "desc"}],
    }
    late = {"coverage": "unwritten_only", "values": {model: 0.0455}}
    assert cost_of(analytics) == complete | {"cost_source": "mixed", "attribution": late}
    assert analytics.rows(CALLS, [GENERATION_COST], **dearest_first) == by_model
    private, _ = analytics.rows(TRACES, [TRACE_COST], group_by=by("agent_name"))
    assert private["cost_source"] == "query_time"
    assert private["attribution"] == {"coverage": "all", "values": {model: 0.01}}

    for priced_calls in (2, 0):
        done = analytics.api.post(f"{analytics.path}/backfill").json()
        assert done == {"priced_calls": priced_calls, "unpriced_models": []}
    set_price(analytics, model, input=99, output=99)
    assert cost_of(analytics) == complete
    assert analytics.rows(CALLS, [GENERATION_COST], **dearest_first) == by_model
    assert cost_of(neighbour)["attribution"]["values"] == {model: 0.099}


def test_a_cost_stored_on_arrival_keeps_its_price(sqlite_stack):
    analytics, model = Analytics(sqlite_stack), private_model()
    set_price(analytics, model, input=1, output=0)
    analytics.send(trace(call(f"route/{model}", 10**6, 5)))
    analytics.api.delete("/prices/own", params={"model": model}).raise_for_status()

    assert (cost_of(analytics)["estimated_cost_usd"], cost_of(analytics)["cost_source"]) == (
        1,
        "stored",
    )


def test_too_many_models_to_price_at_once_make_a_lower_bound_until_a_backfill(sqlite_stack):
    analytics, models = Analytics(sqlite_stack), [private_model() for _ in range(160)]
    analytics.send(trace(*(call(model, 10**6, 0) for model in models)))
    assert len(cost_of(analytics)["unpriced_models"]) == 100
    assert "model_rollup_truncated" in cost_of(analytics)["cost_lower_bound_reasons"]

    for model in random.Random(1).sample(models, 70):
        set_price(analytics, model, input=1, output=1)
    cost = cost_of(analytics)
    assert (cost["estimated_cost_usd"], cost["model_breakdown_truncated"]) == (50, True)
    assert {"unbackfilled_traces", "live_priced_breakdown_truncated"} < {
        *cost["cost_lower_bound_reasons"]
    }

    assert analytics.api.post(f"{analytics.path}/backfill").json()["priced_calls"] == 70
    cost = cost_of(analytics)
    assert (cost["estimated_cost_usd"], cost["cost_lower_bound_reasons"]) == (
        70,
        ["unpriced_models"],
    )


def test_total_tokens_may_stand_beside_a_cost(sqlite_stack):
    analytics = Analytics(sqlite_stack).send(trace(call("gpt-4o", 7)))
    same = measure("sum", "total_tokens", "total_tokens")
    assert analytics.row(TRACES, [TRACE_COST, same])["total_tokens"] == 7


def test_a_key_limited_to_one_project_cannot_change_every_projects_prices(sqlite_stack):
    with sqlite_stack.client(
        sqlite_stack.create_key("admin", sqlite_stack.create_project())
    ) as api:
        refused = [
            api.put("/prices/own", json={"model": "a", "input": 0, "output": 0}),
            api.delete("/prices/own", params={"model": "a"}),
            api.put("/prices/public", content=b"[]"),
        ]
    assert [response.status_code for response in refused] == [403] * 3


@pytest.mark.parametrize(
    "rates", [{"input": 1}, {"input": -1, "output": 1}, {"input": 1, "output": 1e300}]
)
def test_a_price_must_be_whole_and_sensible(sqlite_stack, rates):
    assert sqlite_stack.api.put("/prices/own", json={"model": "a", **rates}).status_code == 400
