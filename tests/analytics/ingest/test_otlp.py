import gzip
import json

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.analytics.ingest.exports import TRACE_ID, export, span
from tests.support.stack import ADMIN_KEY, bearer

PROTOBUF = "application/x-protobuf"


def post(traces, body, content_type=PROTOBUF, **headers):
    headers = {"content-type": content_type, "x-project-id": traces.project, **headers}
    return traces.api.post("/v1/traces", content=body, headers=headers)


def as_json(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}], "later": 1}]})


def send_failing_run(exporter):
    resource = Resource({"service.version": "v2", "deployment.environment.name": "prod"})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay", "tags": ["a", "b"]}
    with (
        pytest.raises(ValueError, match="declined"),
        tracer.start_as_current_span("run", attributes={"gen_ai.agent.name": "shop"}) as root,
        tracer.start_as_current_span("call", attributes=tool),
    ):
        raise ValueError("declined")
    provider.shutdown()
    return f"{root.get_span_context().trace_id:032x}"


def test_the_sdk_exporters_deliver_over_http_and_grpc(stack, traces):
    headers = dict(bearer(stack.create_key("ingest", traces.project)))
    exporters = [
        HttpExporter(f"{stack.url}/v1/traces", headers=headers, compression=Compression.Gzip),
        GrpcExporter(
            stack.address("analytics"),
            insecure=True,
            headers=headers,
            compression=grpc.Compression.Gzip,
            channel_options=(("grpc.enable_http_proxy", 0),),
        ),
    ]
    for trace_id in [send_failing_run(exporter) for exporter in exporters]:
        trace = traces.wait_for(trace_id)
        root, call = trace["spans"]
        assert (trace["name"], trace["release"], trace["environment"]) == ("shop", "v2", "prod")
        assert (trace["status"], trace["error"]) == ("ERROR", "ValueError: declined")
        assert (call["parent_id"], call["tool_name"]) == (root["id"], "pay")
        assert call["attributes"]["tags"] == ["a", "b"]
        assert trace["stats"]["error_count"] == 2


def test_json_has_hex_ids_in_either_case_and_odd_values(traces):
    values = {
        "count": {"intValue": "9007199254740993"},
        "nan": {"doubleValue": "NaN"},
        "text": {"stringValue": "a\0b\ud83d"},
        "nested": {"kvlistValue": {"values": [{"key": "no", "value": {"boolValue": False}}]}},
        "bytes": {"bytesValue": "YWI="},
        "empty": {},
    }
    sent = {
        "traceId": TRACE_ID.upper(),
        "spanId": "B7AD6B7169203331",
        "parentSpanId": "",
        "name": "run",
        "kind": 2,
        "startTimeUnixNano": "1772366400000001000",
        "endTimeUnixNano": 1772366401000001000,
        "status": {"code": "STATUS_CODE_ERROR"},
        "attributes": [{"key": key, "value": value} for key, value in values.items()],
    }
    body = gzip.compress(as_json(sent).encode())
    response = post(traces, body, "application/json; charset=utf-8", **{"content-encoding": "gzip"})
    assert (response.headers["content-type"], response.json()) == ("application/json", {})

    [stored] = traces.get(TRACE_ID).json()["spans"]
    assert (stored["id"], stored["status"]) == ("b7ad6b7169203331", "ERROR")
    assert (stored["started_at"], stored["duration_ms"]) == ("2026-03-01T12:00:00.000001Z", 1000)
    assert stored["attributes"] == {
        "count": 9007199254740993,
        "nan": "nan",
        "text": "a\0b\ufffd",
        "nested": {"no": False},
        "bytes": "YWI=",
        "empty": None,
    }


def test_a_bad_span_is_reported_and_the_rest_are_stored(traces):
    response = post(traces, export(span(1), span(2, trace_id="00" * 16), span(3, span_id=b"x")))
    partial = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert (response.status_code, partial.rejected_spans) == (200, 2)
    assert len(traces.get(TRACE_ID).json()["spans"]) == 1

    response = post(traces, as_json({"traceId": "not hex", "spanId": "1" * 16}), "application/json")
    assert response.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert post(traces, b"").status_code == 200


def test_errors_are_statuses_in_the_content_type_of_the_request(stack, traces):
    deep = {"stringValue": ""}
    for _ in range(150):
        deep = {"arrayValue": {"values": [deep]}}
    for body in ["{", "[]", as_json(7), as_json({"attributes": [{"key": "k", "value": deep}]})]:
        response = post(traces, body, "application/json")
        assert (response.status_code, response.json()["code"]) == (400, 3), body[:40]
    assert post(traces, "", "text/plain").status_code == 415

    elsewhere = stack.create_key("ingest", stack.create_project())
    good = export(span(1))
    for status, cause, response in [
        (400, "not a valid", post(traces, b"\xff\xff")),
        (400, "x-project-id", post(traces, good, **{"x-project-id": ""})),
        (401, "unknown", post(traces, b"\xff\xff", authorization="Bearer wrong")),
        (403, "ingest", post(traces, good, authorization=f"Bearer {stack.create_key('read')}")),
        (404, "not found", post(traces, good, authorization=f"Bearer {elsewhere}")),
        (404, "not found", post(traces, good, **{"x-project-id": "é".encode()})),
    ]:
        assert (response.status_code, response.headers["content-type"]) == (status, PROTOBUF)
        assert cause in Status.FromString(response.content).message
    assert traces.status(TRACE_ID) == "not_found"


def test_bytes_that_are_no_export_are_refused_over_grpc(stack, project):
    with stack.channel("analytics") as channel, pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(
            b"\xff\xff", metadata=[*bearer(ADMIN_KEY), ("x-project-id", project)]
        )
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
