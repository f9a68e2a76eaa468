import hashlib
import json

import pytest

from tests.analytics.ingest.exports import TRACE_ID
from tests.cli.exports import EXPORTS, QUESTION, ROOT, RUN_ID, RUNS, STEPS, flat_span
from tests.cli.importer import Importer
from tests.support.waiting import eventually
from tracewatch_cli.importing import replacing
from tracewatch_common.errors import Forbidden

DAY = ("2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z")
KINDS = [("LangSmith: runs", RUN_ID), ("OTLP: snake case", TRACE_ID)]


@pytest.fixture
def importer(stack, tmp_path):
    return Importer(stack, tmp_path)


def trace(trace_id, text, **more):
    return {"id": trace_id, "name": "shop", "input": text, **more}


@pytest.mark.parametrize(("export", "trace_id"), KINDS)
def test_a_replacement_counts_once(importer, export, trace_id):
    file = importer.file(*EXPORTS[export])
    importer.run(file, "--agent=wrong")
    importer.traces.wait_for(trace_id)
    assert importer.run(file, "--replace").stdout.startswith("Replaced: 1.")
    assert importer.traces.wait_for(trace_id)["name"] == "shop"
    assert importer.traces.agent_names() == ["shop"]
    for event in ("trace.processed", "generation.completed"):
        assert importer.traces.rows(event, *DAY) == [{"n": 1}]


@pytest.mark.parametrize(("export", "trace_id"), KINDS)
def test_a_deleted_trace_is_reported_and_only_replace_brings_it_back(importer, export, trace_id):
    file, other = importer.file(*EXPORTS[export]), importer.file(trace("other", "hi"))
    importer.run(file, other)
    importer.traces.delete(trace_ids=[trace_id, "other"]).raise_for_status()

    again = importer.run(file)
    assert again.stdout == "Deleted earlier: 1.\n"
    assert again.stderr.startswith(f"{file}:1: the trace {trace_id} was deleted")
    assert importer.traces.get(trace_id).status_code == 404

    assert importer.run(file, "--replace").stdout.startswith("Replaced: 1.")
    assert importer.stored(trace_id)["name"] == "shop"
    importer.traces.post(trace("other", "a retry")).raise_for_status()
    assert importer.traces.get("other").status_code == 404


def test_replace_needs_an_admin_key_and_stores_nothing_without(importer):
    key = importer.stack.create_key("ingest", importer.traces.project)
    with pytest.raises(Forbidden, match="--replace needs an admin key"):
        importer.run(importer.file(trace("t", "hi")), "--replace", key=key)
    assert importer.traces.status("t") == "not_found"


def test_a_trace_that_would_be_refused_does_not_cost_the_stored_one(importer):
    spans = [flat_span(step) for step in STEPS]
    importer.run(importer.file(trace("bad", "old"), trace("good", "old"), *spans))
    spans[0]["attributes"] = [{"key": "n", "value": {"intValue": "many"}}]
    changed = [trace("bad", "new", spans=[{}]), trace("good", "new"), trace("fresh", "new"), *spans]
    result = importer.run(importer.file(*changed), "--replace", status=1)
    assert result.stdout == "New traces: 1. Replaced: 1. Rejected: 2.\n"
    assert [importer.stored(name)["input"] for name in ("bad", "good")] == ["old", "new"]
    assert len(importer.stored(TRACE_ID)["spans"]) == 3


def test_a_broken_line_that_may_be_a_span_keeps_the_stored_trace(importer):
    importer.run(importer.file(*RUNS))
    result = importer.run(importer.file(*RUNS[1:], json.dumps(RUNS[0])[:50]), "--replace", status=1)
    assert result.stdout == "Already there: 1. Warnings: 1. Rejected: 1.\n"
    assert importer.stored(RUN_ID)["stats"]["tool_call_count"] == 1


def test_of_two_traces_with_one_id_the_first_replaces(importer, monkeypatch):
    monkeypatch.setattr(replacing, "MAX_DELETED_TRACES", 2)
    importer.run(importer.file(trace("t", "old")))
    file = importer.file(*(trace("t", text) for text in ("first", "second", "third")))
    assert importer.run(file, "--replace").stdout == "Replaced: 1. Already there: 2.\n"
    assert importer.stored("t")["input"] == "first"


def test_rows_that_were_once_stored_as_traces_of_their_own_are_removed(importer):
    def as_first_released(row):
        digest = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:32]
        return row | {"id": row.get("id") or f"{digest}-1"}

    chat = {"name": "shop", "messages": [{"role": "user", "content": QUESTION}]}
    rows = [*RUNS[1:], flat_span(ROOT), flat_span(STEPS[0]), chat]
    namesake = trace(RUNS[0]["id"], "Another trace, which only shares an id with a run")
    importer.traces.store(*map(as_first_released, rows), namesake)

    result = importer.run(importer.file(*rows, RUNS[0]), "--replace")

    assert result.stdout.startswith("New traces: 1. Replaced: 2. Stray traces removed: 3.")
    eventually(lambda: importer.traces.list()["total"] == 4)
    previews = sorted(row["input_preview"] for row in importer.traces.list()["data"])
    assert previews == [namesake["input"], QUESTION, QUESTION, QUESTION]
