"""The pure parts: formats, chart geometry, the span tree and pages of turns."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracewatch.traces.v1.conversation_pb2 import TURN_KIND_USER, Conversation, Turn
from tracewatch.traces.v1.trace_pb2 import Span, Trace
from tracewatch_gateway.dashboard import charts, formats, turns
from tracewatch_gateway.dashboard.span_tree import span_rows


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("percent", None, formats.UNKNOWN),
        ("percent", 0, "0%"),
        ("percent", 0.0001, "<0.1%"),
        ("percent", 0.9999, ">99.9%"),
        ("percent", 1, "100%"),
        ("money", 0.00001, "<$0.0001"),
        ("money", 0.0125, "$0.0125"),
        ("money", 1200, "$1,200.00"),
        ("duration", 100, "100 ms"),
        ("duration", 1500, "1.5 s"),
        ("compact", 20_000, "20k"),
        ("cell", "", '""'),
        ("cell", False, "false"),
        ("cell", None, formats.UNKNOWN),
    ],
)
def test_a_value_reads_as_what_it_is(name, value, text):
    assert formats.FILTERS[name](value) == text


def points(*values):
    return [{"date": f"2026-01-{day:02}", "value": v} for day, v in enumerate(values, 1)]


def test_an_unknown_value_is_a_gap_and_not_a_zero():
    chart = charts.lines(points(4, None, 0, 2), {"value": "Value"})
    assert chart.paths() == ["M12.5,0.0h0M62.5,100.0 87.5,50.0h0"]


@given(st.lists(st.integers(0, 10**12) | st.floats(1e-9, 1e12), min_size=1, max_size=9))
def test_the_axis_has_room_for_the_highest_value_and_wastes_little(values):
    top = charts.bars(points(*values), {"value": "Value"}).grid()[-1][1]
    assert max(values) <= top <= max(2.001 * max(values), 4)


def test_a_behaviors_faults_are_a_part_of_its_fits():
    keys = ("date", "traces_seen", "fit_count", "occurrence_count", "rate")
    rows = [("2026-01-01", 10, 4, 1, 0.4), ("2026-01-02", 0, 0, 0, None)]
    buckets = [dict(zip(keys, row, strict=True)) for row in rows]

    def values(**options):
        return [series.values for series in charts.fits(buckets, **options).series]

    assert values(as_counts=True, with_faults=True) == [[3, 0], [1, 0]]
    assert values(as_counts=False, with_faults=True) == [[0.4, None], [0.1, None]]
    assert values(as_counts=False, with_faults=False) == [[0.4, None]]


def test_a_mark_is_labelled_only_where_there_is_room():
    assert charts.lines(points(*[1] * 30), {"value": "Value"}).roomy([2, 3, 20, 28]) == {3, 20}


def test_names_beyond_the_colours_are_added_together():
    chart = charts.bars_by_name(
        [{"date": "2026-01-01", "values": {f"t{n}": n for n in range(1, 9)}}]
    )
    assert chart.series[0] == ("t8", [8], 1)
    assert chart.series[5:] == [("3 others", [6], 6)]

    beside = charts.bars_by_name([{"date": "2026-01-01", "values": {"t7": 9, "t1": 5}}], chart)
    assert [(each.name, each.colour) for each in beside.series] == [("t7", 2), ("t1", 1)]


def test_spans_follow_their_parents_and_are_placed_on_the_timeline():
    trace = Trace(duration_ms=100)
    for id_, parent, start in [("late", None, 50), ("child", "early", 60), ("early", None, 0)]:
        span = trace.spans.add(id=id_, parent_id=parent, duration_ms=25)
        span.started_at.FromMilliseconds(start)
    rows = [(row.span.id, row.depth, row.left, row.width) for row in span_rows(trace)]
    assert rows == [("early", 0, 0, 25), ("child", 1, 60, 25), ("late", 0, 50, 25)]


@given(st.lists(st.integers(0, 12), max_size=10))
def test_every_span_is_listed_once_whatever_its_parent(parents):
    trace = Trace(spans=[Span(id=str(n), parent_id=str(p)) for n, p in enumerate(parents)])
    assert sorted(int(row.span.id) for row in span_rows(trace)) == list(range(len(parents)))


def rows_of(history, new):
    earlier = [Turn(kind=TURN_KIND_USER, text="Hello", history=True, span_id="a")] * history
    later = [Turn(kind=TURN_KIND_USER, text="Hello", span_id="a")] * new
    return turns.turn_rows(Conversation(turns=earlier + later))


@given(st.integers(0, 350), st.integers(1, 350), st.data())
def test_a_page_of_turns_opens_on_what_happened_or_on_the_turn_that_is_asked_for(
    history, new, data
):
    rows = rows_of(history, new)
    wanted = data.draw(st.sampled_from(rows))
    assert rows[history] in turns.page_of(rows).rows[: turns.TURNS_PER_PAGE // 2 + 1]
    assert wanted in turns.page_of(rows, showing=wanted).rows


def test_history_is_never_taken_for_the_evidence():
    assert turns.quoted_turn(rows_of(2, 1), "Hello", "a").number == 3
    assert turns.quoted_turn(rows_of(2, 0), "Hello", "a") is None
