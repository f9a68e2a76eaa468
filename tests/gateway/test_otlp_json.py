import json

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.analytics.ingest.client import Traces
from tests.analytics.ingest.exports import TRACE_ID, export, span
from tracewatch_common.errors import InvalidInput
from tracewatch_gateway.otlp_json import read_json_export

EXPORT = ExportTraceServiceRequest.FromString(export(span(1), span(2, 1, {"n": 1})))
SPAN = {"traceId": TRACE_ID, "spanId": "1" * 16, "name": "run"}


def read(body, *kind):
    return read_json_export(json.dumps(body).encode(), *kind)


def post(api, project, body):
    return api.post("/v1/traces", json=body, headers={"x-project-id": project})


@pytest.mark.parametrize("snake_case", [False, True])
@pytest.mark.parametrize("list_key", ["scope", "instrumentationLibrary"])
def test_what_protobuf_prints_is_stored_with_its_ids(api, project, snake_case, list_key):
    text = json_format.MessageToJson(EXPORT, preserving_proto_field_name=snake_case)
    text = text.replace("scopeSpans", f"{list_key}Spans")
    if list_key != "scope":
        text = text.replace("scope_spans", "instrumentation_library_spans")
    assert post(api, project, json.loads(text)).json() == {}
    root, child = Traces(api, project).get(TRACE_ID).json()["spans"]
    assert (root["id"], child["parent_id"]) == ("0000000000000001", root["id"])


@pytest.mark.parametrize("lists", [(1, 0), (0, 1), (1, 1)])
def test_spans_under_both_names_of_their_list_are_read_once(lists):
    new, old = ([{"spans": [SPAN]}] * count for count in lists)
    body = {"resourceSpans": [{"scopeSpans": new, "instrumentationLibrarySpans": old}]}
    assert [len(scope.spans) for scope in read(body).resource_spans[0].scope_spans] == [1]


@pytest.mark.parametrize(
    ("body", "key"),
    [
        ({"batches": [{"scopeSpans": [{"spans": [SPAN]}]}]}, "batches"),
        ({"resourceSpans": [{"resource": {}, "spans": [SPAN]}]}, "spans"),
        ({"resourceSpans": [{"scopeSpans": [{"Spans": [SPAN]}]}]}, "Spans"),
        ({"resourceSpans": [], "trace": {"spans": [SPAN]}}, "trace"),
        (SPAN, "spanId"),
    ],
)
def test_spans_only_under_unknown_keys_are_refused_by_name(api, project, body, key):
    response = post(api, project, body)
    assert response.status_code == 400
    assert f"'{key}'" in response.json()["message"]
    assert "resourceSpans[].scopeSpans[].spans" in response.json()["message"]


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"resourceSpans": [], "later": 1},
        {"resourceSpans": [{"resource": {"later": [1]}, "scopeSpans": [{"spans": []}]}]},
        {"resourceSpans": [{"scopeSpans": [{"spans": [SPAN], "later": [1]}]}], "other": {"a": 1}},
    ],
)
def test_an_empty_export_and_unknown_keys_beside_spans_are_accepted(api, project, body):
    assert post(api, project, body).status_code == 200


def test_logs_follow_the_same_rules():
    record = {"traceId": TRACE_ID, "spanId": "AQIDBAUGBwg=", "body": {"stringValue": "hi"}}
    body = {"resourceLogs": [{"instrumentationLibraryLogs": [{"logRecords": [record]}]}]}
    [found] = read(body, ExportLogsServiceRequest).resource_logs[0].scope_logs[0].log_records
    assert (found.trace_id.hex(), found.span_id.hex()) == (TRACE_ID, "0102030405060708")
    with pytest.raises(InvalidInput, match=r"logRecords.*'resourceSpans'"):
        read({"resourceSpans": [{}]}, ExportLogsServiceRequest)
