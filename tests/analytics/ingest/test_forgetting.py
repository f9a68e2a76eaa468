from tests.analytics.ingest.client import Traces

DAY = ("2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z")


def trace(trace_id, text):
    return {"id": trace_id, "name": "a", "input": text, "started_at": DAY[0]}


def look_up(traces, *trace_ids):
    body = {"project_id": traces.project, "trace_ids": trace_ids}
    return traces.api.post("/traces/ingest-status", json=body).json()


def test_only_a_forgotten_id_takes_a_trace_again(traces):
    traces.store(*(trace(name, "old") for name in ("early", "erased", "kept", "late")))
    traces.delete(trace_ids=["early", "erased"]).raise_for_status()
    traces.delete(trace_ids=["early", "late", "unknown"], forget_ids=True).raise_for_status()
    names = ("early", "erased", "kept", "late")
    assert look_up(traces, *names) == {"stored": ["kept"], "deleted": ["erased"]}

    traces.store(*(trace(name, "new") for name in names))
    inputs = {row["id"]: row["input_preview"] for row in traces.list()["data"]}
    assert inputs == {"early": "new", "kept": "old", "late": "new"}
    assert traces.rows("trace.processed", *DAY) == [{"n": 3}]


def test_a_trace_that_is_still_on_its_way_is_replaced_whole(traces):
    for text in ("first", "second", "third"):
        traces.delete(trace_ids=["t"], forget_ids=True).raise_for_status()
        assert traces.post_batch([trace("t", text)]).json()["accepted"] == 1
    assert traces.wait_for("t")["input"] == "third"
    assert traces.rows("trace.processed", *DAY) == [{"n": 1}]


def test_forgetting_needs_named_ids_and_an_admin_key(stack, traces):
    traces.store(trace("t", "old"))
    assert traces.delete(all_traces=True, forget_ids=True).status_code == 400
    with stack.client(stack.create_key("ingest", traces.project)) as api:
        sender = Traces(api, traces.project)
        assert sender.delete(trace_ids=["t"], forget_ids=True).status_code == 403
        assert look_up(sender, "t") == {"stored": ["t"], "deleted": []}
    assert look_up(Traces(stack.api, stack.create_project()), "t")["stored"] == []
