import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
import pytest
from uselemma_tracing import Lemma

from tests.analytics.ingest.client import Traces
from tests.support.stack import ADMIN_KEY, bearer
from tests.support.waiting import eventually
from tracewatch.traces.v1 import ingest_pb2, ingest_pb2_grpc, trace_pb2

DAY = ("2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z")
NOON = "2026-03-01T12:00:00Z"


def call(input_tokens, output_tokens=0, **fields):
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return {"name": "chat", "type": "generation", "model": "gpt-4o", "usage": usage, **fields}


def test_the_public_sdk_passes_its_smoke_test_and_delivers_a_trace(stack, traces):
    key = stack.create_key("ingest", traces.project)
    sdk = Lemma(api_key=key, project_id=traces.project, base_url=stack.url)
    assert sdk.debug_smoke_test()["ok"]

    def run(trace):
        trace.record_tool(name="lookup_order", input={"id": 7}, output="shipped")
        usage = {"input_tokens": 1000, "output_tokens": 50}
        trace.record_generation(name="answer", model="gpt-4o", output="On its way.", usage=usage)
        return "On its way."

    sdk.trace("support", run, input="Where is my order?", user_id="u-1")

    [listed] = eventually(lambda: traces.list(agent_name="support")["data"])
    trace = traces.get(listed["id"]).json()
    assert (trace["input"], trace["output"]) == ("Where is my order?", "On its way.")
    assert [span["type"] for span in trace["spans"]] == ["tool", "generation"]
    assert trace["stats"]["total_tokens"] == 1050
    assert trace["stats"]["estimated_cost_usd"] == pytest.approx(0.003)


def test_every_captured_sdk_request_is_stored(traces, shared):
    tokens = {}
    for line in (shared / "samples/sdk-requests.jsonl").read_text().splitlines():
        sample = json.loads(line)
        sent = json.loads(sample["raw_body"])
        body = sample["raw_body"].replace(sent["project_id"], traces.project)
        trace = traces.round_trip(traces.api.post("/traces/ingest", content=body))
        assert [s["name"] for s in trace["spans"]] == [s["name"] for s in sent["trace"]["spans"]]
        tokens[sample["case"]] = trace["stats"]["total_tokens"]
    assert tokens == {
        "py-typical": 2200,
        "py-error-odd-values": 2,
        "py-smoke": None,
        "py-cap-dedup": None,
        "py-langchain": 12,
        "ts-typical": 1050,
    }


def test_odd_values_lose_nothing(traces):
    trace = traces.round_trip(
        traces.post_text(r"""{
            "id": "a/b \u00e9", "name": "nul\u0000agent", "user_id": 42, "added_later": true,
            "input": {"nan": NaN, "big": 1180591620717411303424, "nul": "a\u0000b",
                      "half \ud83d": "\ud83d", "whole": "\ud83d\ude00"},
            "spans": [{"name": "g", "type": "generation", "duration_ms": NaN,
                       "usage": {"input_tokens": "12", "output_tokens": 2.6}}]
        }""")
    )
    assert (trace["id"], trace["name"], trace["user_id"]) == ("a/b é", "nul\ufffdagent", "42")
    assert trace["input"] == {
        "nan": "NaN",
        "big": 2**70,
        "nul": "a\0b",
        "half \ufffd": "\ufffd",
        "whole": "😀",
    }
    assert trace["spans"][0]["duration_ms"] is None
    assert (trace["stats"]["input_tokens"], trace["stats"]["output_tokens"]) == (12, 3)
    assert traces.ids(user_id="42") == ["a/b é"]


def test_times_statuses_and_parents_are_normalised(traces):
    spans = [
        {
            "name": "zones",
            "started_at": "2026-03-01T12:00",
            "ended_at": "2026-03-01T14:00:01+02:00",
        },
        {"name": "stated", "started_at": NOON, "ended_at": NOON, "duration_ms": 42, "error": ""},
        {"name": "vague", "started_at": "yesterday", "parent_id": "missing", "type": "agent"},
        {"name": "charge", "type": "tool", "status": "OK", "error": {"code": 7}},
        {"name": "epoch", "started_at": 1772366401500},
    ]
    trace = traces.round_trip(
        traces.post({"name": "a", "started_at": "2026-03-01", "spans": spans})
    )
    zones, stated, vague, charge, epoch = trace["spans"]
    assert (trace["status"], trace["duration_ms"]) == ("OK", None)
    assert (zones["started_at"], zones["duration_ms"]) == (NOON, 1000)
    assert (stated["duration_ms"], stated["status"]) == (42, "OK")
    assert (vague["started_at"], vague["parent_id"], vague["type"]) == (DAY[0], None, "span")
    assert (charge["status"], charge["tool_name"]) == ("ERROR", "charge")
    assert epoch["started_at"] == "2026-03-01T12:00:01.500Z"
    assert len({span["id"] for span in trace["spans"]}) == 5


def test_a_trace_without_a_start_begins_on_arrival(traces):
    started_at = traces.round_trip(traces.post({"name": "a"}))["started_at"]
    assert abs(datetime.fromisoformat(started_at) - datetime.now(UTC)) < timedelta(minutes=5)


def test_the_first_copy_of_an_id_wins_and_counts_once(traces):
    first = {"id": "t", "name": "a", "started_at": NOON, "spans": [call(10)]}
    with ThreadPoolExecutor(8) as senders:
        answers = list(senders.map(lambda _: traces.post_batch([first, first]).json(), range(8)))
    assert sum(answer["accepted"] for answer in answers) == 1
    assert sum(answer["duplicates"] for answer in answers) == 15

    traces.wait_for("t")
    assert traces.post({**first, "status": "ERROR"}).json() == {"trace_id": "t"}
    traces.store({"id": "later", "name": "a"})
    assert traces.get("t").json()["status"] == "OK"
    assert traces.rows("generation.completed", *DAY) == [{"n": 1}]


def test_a_batch_reports_its_bad_traces_and_keeps_the_rest(traces):
    twins = [{"id": "s", "name": "x"}] * 2
    answer = traces.post_batch([{"name": "a"}, {}, 7, {"name": "a", "spans": twins}, {"name": "b"}])
    assert answer.status_code == 201
    assert answer.json() == {
        "accepted": 2,
        "duplicates": 0,
        "rejected": [
            {"index": 1, "detail": "trace.name is required: it names the agent"},
            {"index": 2, "detail": "trace must be an object"},
            {"index": 3, "detail": "trace.spans[1] repeats the span id s"},
        ],
        "warnings": [],
    }
    assert eventually(traces.agent_names) == ["a", "b"]


def test_bad_requests_are_refused_by_name(traces):
    def nested(depth):
        return f'{{"name": "a", "input": {"[" * depth}{"]" * depth}}}'

    refusals = [
        (traces.post_text("{"), "not valid JSON"),
        (traces.api.post("/traces/ingest", json=[]), "must be an object"),
        (traces.api.post("/traces/ingest", json={"trace": {}}), "project_id is required"),
        (traces.post(None), "trace is required"),
        (traces.post({"name": "a", "id": {}}), "trace.id must be a string"),
        (traces.post({"name": "a" * 501}), "at most 500 characters"),
        (traces.post({"name": "a", "spans": {}}), "must be an array"),
        (traces.post({"name": "a", "spans": [{}]}), "spans[0].name is required"),
        (traces.post({"name": "a", "spans": [{}] * 20_001}), "at most 20,000 spans"),
        (traces.post_text(nested(201)), "at most 200 deep"),
        (traces.post_text(nested(100_000)), "at most 200 deep"),
        (traces.post_batch([{}] * 1001), "at most 1,000 traces"),
    ]
    for response, cause in refusals:
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), cause
    assert traces.round_trip(traces.post_text(nested(200)))["input"]


def test_a_key_reaches_only_its_own_project(stack, traces):
    traces.store({"id": "t", "name": "a"})
    other = stack.create_project()
    with stack.client(stack.create_key("admin", other)) as api:
        assert Traces(api, traces.project).post({"name": "a"}).status_code == 404
        assert Traces(api, traces.project).post_batch([]).status_code == 404
        own = Traces(api, other)
        assert (own.get("t").status_code, own.status("t"), own.ids()) == (404, "not_found", [])
        assert own.round_trip(own.post({"id": "t", "name": "b"}))["name"] == "b"
    with stack.client(stack.create_key("read")) as api:
        assert Traces(api, traces.project).post({"name": "a"}).status_code == 403


def test_a_blob_becomes_a_marker(traces):
    image = "data:image/png;base64," + "QUJD" * 5_000_000
    output = {"text": f"Saved {image} for you", "icon": "data:image/png;base64,QUJD"}
    trace = traces.round_trip(
        traces.post({"name": "a", "spans": [{"name": "s", "output": output}]})
    )
    assert trace["spans"][0]["output"] == {
        **output,
        "text": "Saved [image/png of 15,000,000 bytes, not stored] for you",
    }


def test_ten_thousand_spans_in_a_cycle_are_stored_as_a_tree(traces):
    spans = [
        {"id": f"s{n:05}", "parent_id": f"s{(n + 1) % 10_000:05}", "name": "step"}
        for n in range(10_000)
    ]
    spans[5] |= call(100)
    trace = traces.round_trip(traces.post({"name": "a", "spans": spans}))
    assert [span["id"] for span in trace["spans"] if span["parent_id"] is None] == ["s00000"]
    assert (trace["stats"]["span_count"], trace["stats"]["total_tokens"]) == (10_000, 100)


def test_a_trace_becomes_its_events(traces):
    spans = [
        {**call(7000), "id": "agent", "type": "agent"},
        call(3000, parent_id="agent"),
        call(4000, parent_id="agent"),
        {"name": "stream", "type": "generation", "model": "gpt-4o"},
        {"name": "pay", "type": "tool", "error": "declined", "usage": {"output_tokens": 9}},
    ]
    traces.store({"id": "t", "name": "a", "started_at": NOON, "error": "gave up", "spans": spans})

    def total(field):
        return {"as": field, "agg": "sum", "field": field}

    sums = map(total, ["total_tokens", "error_count", "failing_tool_calls"])
    assert traces.rows("trace.processed", *DAY, *sums) == [
        {"n": 1, "total_tokens": 7000, "error_count": 2, "failing_tool_calls": 1}
    ]
    assert traces.rows("generation.completed", *DAY) == [{"n": 3}]
    assert traces.rows("tool.called", *DAY, total("output_tokens")) == [
        {"n": 1, "output_tokens": 9}
    ]
    assert traces.rows("span.errored", *DAY, group_by=[{"field": "span_name"}]) == [
        {"span_name": "a", "n": 1},
        {"span_name": "pay", "n": 1},
    ]


def test_grpc_clients_send_typed_traces(stack, traces):
    span = trace_pb2.Span(
        name="chat", type=trace_pb2.SPAN_TYPE_GENERATION, usage={"input_tokens": 5}
    )
    good = trace_pb2.Trace(name="a", input=b'{"q": 1}', started_at={"seconds": 60}, spans=[span])
    request = ingest_pb2.SendTracesRequest(
        project_id=traces.project, traces=[trace_pb2.Trace(name="a", input=b"bare"), good]
    )
    with stack.channel("analytics") as channel:
        stub = ingest_pb2_grpc.IngestServiceStub(channel)
        answer = stub.SendTraces(request, metadata=bearer(ADMIN_KEY))
        with pytest.raises(grpc.RpcError) as refusal:
            stub.SendTraces(request)
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
    assert answer.rejected[0].detail.startswith("input is not valid JSON")
    trace = traces.wait_for(answer.trace_ids[1])
    assert (trace["input"], trace["started_at"]) == ({"q": 1}, "1970-01-01T00:01:00Z")
    assert (trace["stats"]["generation_count"], trace["stats"]["input_tokens"]) == (1, 5)


def test_the_commands_in_the_docs_send_and_read_a_trace(sqlite_stack):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    page = (Path(__file__).parents[3] / "docs/traces.md").read_text()
    environment = {
        "PATH": os.environ["PATH"],
        "TRACEWATCH_URL": sqlite_stack.url,
        "TRACEWATCH_API_KEY": ADMIN_KEY,
        "TRACEWATCH_PROJECT": sqlite_stack.create_project(),
    }
    sent, read = [
        json.loads(subprocess.check_output(["sh", "-c", command], env=environment))
        for command in re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    ]
    assert (sent, read["stats"]["total_tokens"]) == ({"trace_id": "run-1"}, 1050)
