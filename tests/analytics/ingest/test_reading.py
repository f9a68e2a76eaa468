import pytest

from tests.support.waiting import eventually

DAY = ("2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z")


@pytest.fixture
def three(traces):
    chat = [{"role": "user", "content": "Hello"}, {"role": "user", "content": "Où est\nmy CARD?"}]
    traces.store(
        {
            "id": "early",
            "name": "bank",
            "started_at": "2026-03-01T10:00:00.250Z",
            "input": {"messages": chat},
            "output": "x" * 300,
            "thread_id": "th",
            "release": "v1",
        },
        {
            "id": "late",
            "name": "shop",
            "started_at": "2026-03-01T12:00:00Z",
            "user_id": "u",
            "spans": [{"name": "pay", "type": "tool", "input": {"n": 1843}, "error": 'a "b" 5%\\'}],
        },
        {
            "id": "middle",
            "name": "bank",
            "started_at": "2026-03-01T10:00:00.750Z",
            "thread_id": "th",
            "environment": "prod",
        },
    )
    return traces


def test_each_filter_narrows_the_list(three):
    expected = [
        ({}, ["late", "middle", "early"]),
        ({"agent_name": "bank"}, ["middle", "early"]),
        ({"agent_name": ""}, []),
        ({"start": "2026-03-01T10:00:00.750Z"}, ["late", "middle"]),
        ({"end": "2026-03-01T10:00:00.750Z"}, ["early"]),
        ({"start": "0001-01-01", "end": "9999-01-01"}, ["late", "middle", "early"]),
        ({"has_error": True}, ["late"]),
        ({"has_error": False, "release": "v1"}, ["early"]),
        ({"thread_id": "th", "environment": "prod"}, ["middle"]),
        ({"user_id": "u"}, ["late"]),
        ({"query": "OÙ EST"}, ["early"]),
        ({"query": "my card?"}, ["early"]),
        ({"query": '"b" 5%\\'}, ["late"]),
        ({"query": "1843"}, ["late"]),
        ({"query": "started_at"}, []),
        ({"query": "' OR 1 = 1 --"}, []),
    ]
    for filters, ids in expected:
        page = three.list(**filters)
        assert ([trace["id"] for trace in page["data"]], page["total"]) == (ids, len(ids)), filters


def test_a_listed_trace_has_previews(three):
    early = three.list()["data"][-1]
    assert early["input_preview"] == "Où est my CARD?"
    assert early["output_preview"] == "x" * 199 + "…"
    assert (early["thread_id"], early["user_id"], early["status"]) == ("th", None, "OK")


def test_pages_hold_each_trace_once_even_when_starts_tie(traces):
    traces.store(*[{"id": f"t{n}", "name": "a", "started_at": DAY[0]} for n in range(7)])
    pages = [traces.list(limit=3)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(traces.list(limit=3, cursor=cursor))
    assert [page["total"] for page in pages] == [7, 7, 7]
    assert sorted(t["id"] for page in pages for t in page["data"]) == [f"t{n}" for n in range(7)]


def test_an_acknowledged_trace_can_be_read_at_once(traces):
    for n in range(5):
        spans = [{"name": "chat", "type": "generation", "usage": {"input_tokens": n}}]
        traces.post({"id": f"t{n}", "name": "a", "spans": spans})
        assert traces.get(f"t{n}").json()["stats"]["input_tokens"] == n


def test_deleted_traces_leave_every_read_and_stay_deleted(three):
    three.post({"id": "waiting", "name": "bank", "thread_id": "th"})
    assert three.delete(thread_id="th").status_code == 204
    assert (three.ids(), three.agent_names()) == (["late"], ["shop"])
    for trace_id in ("early", "waiting"):
        assert (three.get(trace_id).status_code, three.status(trace_id)) == (404, "not_found")

    assert three.post_batch([{"id": "early", "name": "bank"}]).json()["duplicates"] == 1
    assert three.delete(trace_ids=["late", "unknown"]).status_code == 204
    assert three.rows("tool.called", *DAY) == three.rows("trace.processed", *DAY) == [{"n": 0}]

    three.post({"name": "shop", "user_id": "u"})
    eventually(three.ids)
    assert three.delete(user_id="u").status_code == 204
    assert three.ids() == []


def test_a_deletion_names_exactly_one_thing(traces):
    assert traces.delete().status_code == 400
    assert traces.delete(thread_id="th", user_id="u").status_code == 400
