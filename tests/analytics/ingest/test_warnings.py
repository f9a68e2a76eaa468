import json
from datetime import UTC, datetime

import pytest

from tests.support.stack import ADMIN_KEY, bearer
from tracewatch.traces.v1 import ingest_pb2, ingest_pb2_grpc
from tracewatch_analytics.ingest.times import read_time

MOMENT = datetime(2026, 12, 1, 10, 15, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "microsecond"),
    [
        ("2026-12-01 10:15:30.123 UTC", 123_000),
        ("2026-12-01 02:15:30.123 -0800", 123_000),
        ("2026-12-01 02:15:30.123456789 -0800 PST", 123_456),
        ("2026-12-01 10:15:30 +0000 UTC", 0),
        ("2026-12-01 15:45:30 GMT+5:30", 0),
        ("2026-12-01 12:15:30 utc+2", 0),
        ("2026-12-01T11:15:30+01:00[Europe/Paris]", 0),
        ("2026-12-01 10:15:30,5", 500_000),
        ("2026-12-01 07:15:30 PM +09:00", 0),
        ("2026/12/01 10:15:30", 0),
        ("Tue, 01 Dec 2026 10:15:30 GMT", 0),
        ("Tue Dec 01 2026 02:15:30 GMT-0800 (Pacific Standard Time)", 0),
        ("1 Dec 2026 10:15:30", 0),
        ("December 1, 2026 10:15:30 AM UTC", 0),
        ("1796120130", 0),
        (" 1796120130.123 ", 123_000),
        ("1796120130123", 123_000),
        ("1796120130123456789", 123_456),
    ],
)
def test_a_time_with_one_meaning_is_read(text, microsecond):
    assert read_time(text) == MOMENT.replace(microsecond=microsecond)


@pytest.mark.parametrize(
    "text",
    [
        *("01/12/2026 10:15:30", "1.12.2026", "2026-12-01 10:15:30 CST", "10:15:30", "46357.43"),
        *("2026-12-01 10:15:30 Europe/Paris", "20261201101530", "2026-12-01 10:15:30 +99"),
    ],
)
def test_a_time_in_doubt_is_not_guessed(text):
    assert read_time(text) is None


def test_the_usual_words_for_a_failure_are_failures(traces):
    failures = ["failed", "FAILURE", "Timed out", "STATUS_CODE_ERROR", {"status_code": "ERROR"}]
    successes = ["success", "completed", "UNSET", None]
    spans = [{"name": "step", "status": word} for word in failures + successes]
    answer = traces.post_batch([{"id": "t", "name": "a", "status": "failed", "spans": spans}])
    assert answer.json()["warnings"] == []
    trace = traces.wait_for("t")
    assert [step["status"] for step in [trace, *trace["spans"]]] == ["ERROR"] * 6 + ["OK"] * 4


def test_usage_in_a_providers_own_words_is_counted(traces):
    spans = [{"name": "s", "usage": {"prompt_tokens": 100, "completion_tokens": 10}}]
    assert traces.post_batch([{"id": "t", "name": "a", "spans": spans}]).json()["warnings"] == []
    assert traces.wait_for("t")["stats"]["total_tokens"] == 110


def test_usage_on_the_trace_itself_is_reported(traces):
    [warning] = traces.post_batch([{"name": "a", "usage": {"input_tokens": 1}}]).json()["warnings"]
    assert "belongs on a span" in warning["detail"]


def test_each_value_that_cannot_be_read_is_reported_and_costs_no_trace(traces):
    odd = {
        "id": "odd",
        "name": "a",
        "started_at": "01/12/2026 10:15",
        "status": "cancelled",
        "user_id": {"\ud83d": 1},
        "spans": [
            {"name": "s", "ended_at": "2026-12-01 10:15:30 CST", "duration_ms": "1.2s"},
            {"name": "s", "usage": {"words": 7}, "attributes": [1]},
            {"name": "s", "usage": {"input_tokens": -1, "output_tokens": 5}, "started_at": 46357},
            {"name": "s", "started_at": "2026-12-02", "ended_at": "2026-12-01"},
        ],
    }
    plain = {"name": "a", "ended_at": "", "spans": [{"name": "s", "usage": {"input_tokens": None}}]}
    body = {"project_id": traces.project, "traces": [plain, odd]}
    answer = traces.api.post("/traces/ingest-batch", content=json.dumps(body)).json()
    assert (answer["accepted"], {each["index"] for each in answer["warnings"]}) == (2, {1})
    details = [each["detail"] for each in answer["warnings"]]
    assert [detail.split()[0].removeprefix("trace.") for detail in details] == [
        *("started_at", "status", "user_id", "spans[0].ended_at", "spans[0].duration_ms"),
        *("spans[1].attributes", "spans[1].usage", "spans[2].started_at", "spans[2].usage"),
        "spans[3].ended_at",
    ]
    assert "'01/12/2026 10:15'" in details[0]
    assert "'words'" in details[6]
    assert len(traces.wait_for("odd")["spans"]) == 4


def test_a_trace_has_few_warnings_however_many_odd_spans(traces):
    answer = traces.post_batch([{"name": "a", "spans": [{"name": "s", "status": 7}] * 500}])
    assert len(answer.json()["warnings"]) == 11


@pytest.mark.parametrize("size", [10, 100_000])
def test_the_answer_to_a_single_trace_has_its_warnings(traces, size):
    answer = traces.post({"name": "a", "input": "x" * size, "status": "paused"}).json()
    assert "'paused'" in answer["warnings"][0]


def test_grpc_senders_get_the_warnings_too(stack, project):
    body = json.dumps({"project_id": project, "trace": {"name": "a", "status": "paused"}})
    typed = {"project_id": project, "traces": [{"name": "a", "duration_ms": -1}]}
    with stack.channel("analytics") as channel:
        stub, key = ingest_pb2_grpc.IngestServiceStub(channel), bearer(ADMIN_KEY)
        one = stub.IngestTrace(ingest_pb2.IngestTraceRequest(json=body.encode()), metadata=key)
        many = stub.SendTraces(ingest_pb2.SendTracesRequest(**typed), metadata=key)
    assert "'paused'" in one.notes.warnings[0]
    assert many.warnings[0].detail.startswith("trace.duration_ms -1")
