from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracewatch_analytics.ingest.native import read_trace
from tracewatch_analytics.ingest.usage import read_usage
from tracewatch_analytics.traces.totals import count_spans
from tracewatch_analytics.traces.tree import parents_of

NOW = datetime(2026, 3, 1, tzinfo=UTC)
COUNTS = (
    *("input_tokens", "output_tokens", "cache_read_input_tokens"),
    *("cache_creation_input_tokens", "reasoning_output_tokens", "total_tokens"),
)


def trace_of(spans):
    return read_trace({"name": "a", "spans": [{"name": "s", **span} for span in spans]}, NOW)


def totals(spans):
    """The model calls, and the input tokens."""
    calls, summaries = count_spans(trace_of(spans))
    return len(calls), sum(s.usage.input_tokens for s in calls + summaries if s.usage)


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        ((90_000, 10, 88_000, 1_500, None, None), (90_000, 10)),
        ((300, 10, 4_000, None, None, None), (4_300, 10)),
        ((300, 10, 4_000, None, None, 310), (4_300, 10)),
        ((4_000, 200, 1_000, None, None, 5_200), (5_000, 200)),
        ((4_000, 200, 1_000, None, None, 4_200), (4_000, 200)),
        ((100, 2_000, None, None, 900, None), (100, 2_000)),
        ((100, 2_000, None, None, 900, 3_000), (100, 2_900)),
        ((4_000, 2_000, 1_000, None, 900, 7_900), (5_000, 2_900)),
        ((100, 50, None, None, 900, None), (100, 950)),
        ((None, 5, 40, None, None, None), (40, 5)),
        ((0, 0, None, None, None, None), (0, 0)),
        ((-1, "7.0", "many", True, [], 10**30), (None, 7)),
    ],
)
def test_input_includes_cache_and_output_includes_reasoning(reported, expected):
    usage = read_usage(dict(zip(COUNTS, reported, strict=True)))
    assert (usage.input_tokens, usage.output_tokens) == expected


def test_a_total_alone_is_no_usage():
    assert read_usage({"total_tokens": 9}) is None


def test_a_count_under_several_names_counts_once():
    attributes = {
        "gen_ai.usage.input_tokens": 100,
        "llm.token_count.prompt": 100,
        "llm.token_count.prompt_details.audio": 60,
    }
    call = {"type": "generation", "attributes": attributes}
    assert totals([call]) == totals([{**call, "usage": {"input_tokens": 100}}]) == (1, 100)


def test_tokens_that_only_a_parent_reports_still_count():
    agent = {"id": "agent", "model": "m", "usage": {"input_tokens": 70}}
    streamed = {"parent_id": "agent", "type": "generation"}
    assert totals([agent, streamed, streamed]) == (2, 70)
    assert totals([agent]) == (1, 70)


def test_a_call_with_another_call_beneath_it_keeps_its_own_tokens():
    outer = {"id": "outer", "type": "generation", "usage": {"input_tokens": 1000}}
    tool = {"id": "tool", "parent_id": "outer", "type": "tool", "usage": {"input_tokens": 5}}
    inner = {"parent_id": "tool", "type": "generation", "usage": {"input_tokens": 30}}
    assert totals([outer, tool, inner]) == (2, 1030)


wrappers = st.sampled_from(["generation", "agent", "silent", "tool"])
call_trees = st.recursive(
    st.integers(0, 5000),
    lambda inner: st.tuples(wrappers, st.lists(inner, min_size=1, max_size=4)),
    max_leaves=20,
)


@given(call_trees, st.randoms())
def test_spans_that_repeat_their_childrens_tokens_add_nothing_in_any_order(tree, random):
    spans = []

    def add(node, parent):
        span = {"id": str(len(spans)), "parent_id": parent, "model": "m"}
        spans.append(span)
        kind, children = ("generation", None) if isinstance(node, int) else node
        calls = [node] if children is None else [n for c in children for n in add(c, span["id"])]
        span["type"] = kind
        span["usage"] = None if kind == "silent" else {"input_tokens": sum(calls)}
        return calls

    calls = add(tree, None)
    random.shuffle(spans)
    assert totals(spans) == (len(calls), sum(calls))


@given(st.lists(st.none() | st.integers(0, 12), max_size=12), st.randoms())
def test_any_parent_ids_give_one_tree_in_any_order(claimed, random):
    spans = [{"id": n, "parent_id": parent} for n, parent in enumerate(claimed)]
    parents = parents_of(trace_of(spans))
    order = list(parents)
    assert len(order) == len(spans)
    for span_id, parent in parents.items():
        assert parent in (None, str(claimed[int(span_id)]))
        assert parent is None or order.index(parent) < order.index(span_id)
    random.shuffle(spans)
    assert parents_of(trace_of(spans)) == parents
