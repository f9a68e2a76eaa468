"""Messages that come as OTLP log records."""

import grpc
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.logs.v1.logs_service_pb2_grpc import LogsServiceStub

from tests.analytics.ingest.exports import NOON, TRACE_ID, export, pairs, span
from tests.analytics.ingest.pipeline import PROJECT, SENDER
from tests.analytics.ingest.test_otlp import PROTOBUF, post
from tests.support.stack import bearer
from tests.support.waiting import eventually
from tracewatch_analytics.ingest.arrivals import Delivery
from tracewatch_analytics.otlp.logs import read_logs_export

CALL = {"gen_ai.operation.name": "chat", "gen_ai.agent.name": "shop"}


def record(number, name, content, **fields):
    return {
        "trace_id": bytes.fromhex(TRACE_ID),
        "span_id": (1).to_bytes(8),
        "time_unix_nano": NOON * 10**9 + number * 1000,
        "event_name": name,
        "body": {"kvlist_value": {"values": pairs({"content": content})}},
        **fields,
    }


def logs(*records):
    resource = {"attributes": pairs({"gen_ai.agent.name": "shop"})}
    of_resource = {"resource": resource, "scope_logs": [{"log_records": records}]}
    return ExportLogsServiceRequest(resource_logs=[of_resource])


def post_logs(traces, *records):
    headers = {"content-type": PROTOBUF, "x-project-id": traces.project}
    answer = traces.api.post(
        "/v1/logs", content=logs(*records).SerializeToString(), headers=headers
    )
    return ExportLogsServiceResponse.FromString(answer.raise_for_status().content).partial_success


ASKED, ANSWERED = record(1, "gen_ai.user.message", "Hi"), record(2, "gen_ai.choice", "Hello")


def previews(traces):
    return [(row["input_preview"], row["output_preview"]) for row in traces.list()["data"]]


def test_records_reach_their_span_early_late_or_twice_over_http_and_grpc(stack, traces):
    post_logs(traces, ASKED)
    post(traces, export(span(1, None, CALL)))
    assert eventually(lambda: previews(traces)) == [("Hi", "")]

    with stack.channel("analytics") as channel:
        key = stack.create_key("ingest", traces.project)
        LogsServiceStub(channel).Export(logs(ANSWERED, ASKED), metadata=bearer(key))
    eventually(lambda: previews(traces) == [("Hi", "Hello")])
    [call] = traces.get(TRACE_ID).json()["spans"]
    assert call["input"] == [{"role": "user", "content": "Hi"}]


def test_other_logs_are_passed_over_and_messages_without_a_span_are_reported(traces):
    partial = post_logs(traces, record(1, "", "Started"), ASKED | {"trace_id": b""})
    assert (partial.rejected_log_records, "export traces too" in partial.error_message) == (1, True)
    assert traces.status(TRACE_ID) == "not_found"


def test_logs_need_a_key_that_may_ingest(sqlite_stack):
    with sqlite_stack.channel("analytics") as channel, pytest.raises(grpc.RpcError) as refusal:
        LogsServiceStub(channel).Export(logs(), metadata=bearer(sqlite_stack.create_key("read")))
    assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED


async def test_records_whose_span_never_comes_are_a_trace_without_a_root(pipeline):
    read = read_logs_export(logs(ASKED, ANSWERED).SerializeToString(), pipeline.clock())
    await pipeline.intake.store(Delivery(PROJECT, SENDER, read.arrivals))
    await pipeline.load(minutes=10)
    shown = "SELECT agent_name, input_preview, output_preview FROM documents"
    assert await pipeline.select(shown) == [("shop", "Hi", "Hello")]
    assert await pipeline.select("SELECT root_status_code FROM traces") == [("",)]


def test_the_same_words_twice_in_one_tick_of_the_clock_are_two_messages(traces):
    yes, sure = (
        record(1, "gen_ai.user.message", "Yes"),
        record(1, "gen_ai.assistant.message", "OK?"),
    )
    for _ in range(2):
        post_logs(traces, yes, sure, yes, ANSWERED)
    post(traces, export(span(1, None, CALL)))
    said = [(turn["text"], turn["history"]) for turn in traces.conversation(TRACE_ID)["turns"]]
    assert said == [("Yes", True), ("OK?", True), ("Yes", False), ("Hello", False)]
