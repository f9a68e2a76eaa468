"""Real traces with values changed at random are still read, and alike in any order of arrival."""

import json
import random

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.senders.test_recordings import ALL, recording
from tests.support.conversations import NOW, read
from tracewatch_analytics.conversation.protos import conversation_in
from tracewatch_analytics.loading.rows import Origin, Rows
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.otlp.logs import read_logs_export
from tracewatch_analytics.otlp.merging import merge
from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.public_list import PublicList
from tracewatch_analytics.traces.opening import open_document
from tracewatch_analytics.traces.trace import decode_document, encode_document
from tracewatch_gateway.otlp_json import read_json_export

SEEDS = 2
BOOK = PriceBook(PublicList.bundled(), {})
ODD = [None, True, 0, -1, 2.5, "", "x y", "{", '"', [], {}, [[]], [{}], [None], {"role": []}]
ODD += [["user", "Hi"], {"role": "user"}, {"type": "tool_call"}, {"content": {"parts": 1}}]


def documents(requests):
    parts = {}
    for request in requests:
        body = json.dumps(request["body"]).encode()
        if request["path"] == "/v1/logs":
            sent = read_json_export(body, ExportLogsServiceRequest).SerializeToString()
            export = read_logs_export(sent, NOW)
        else:
            export = read_export(read_json_export(body).SerializeToString(), NOW)
        for arrival in export.arrivals:
            parts.setdefault(arrival.trace_id, []).append(decode_document(arrival.document))
    return {trace_id: encode_document(merge(own)) for trace_id, own in parts.items()}


def changed(value, dice, rate):
    if dice.random() < rate:
        return dice.choice(ODD)
    if isinstance(value, dict):
        return {key: changed(item, dice, rate) for key, item in value.items()}
    return [changed(item, dice, rate) for item in value] if isinstance(value, list) else value


def with_odd_attributes(value, dice):
    if isinstance(value, list):
        return [with_odd_attributes(item, dice) for item in value]
    if not isinstance(value, dict):
        return value
    if "stringValue" not in value:
        return {key: with_odd_attributes(item, dice) for key, item in value.items()}
    try:
        odd = changed(json.loads(value["stringValue"]), dice, 0.03)
    except ValueError:
        odd = changed(value["stringValue"], dice, 0.03)
    if isinstance(odd, int) and not isinstance(odd, bool) and abs(odd) < 2**63:
        return {"intValue": odd}
    if isinstance(odd, list) and dice.random() < 0.1:
        return {"arrayValue": {"values": [{"kvlistValue": {}}]}}
    return {"stringValue": odd if isinstance(odd, str) else json.dumps(odd)}


@pytest.mark.parametrize("name", ALL)
def test_odd_values_never_break_the_reading(name):
    for seed in range(SEEDS):
        dice = random.Random(f"{name}{seed}")
        for document in documents(with_odd_attributes(recording(name)["requests"], dice)).values():
            Rows().add(decode_document(document), document, Origin("p", 1, 1, "", ""), BOOK)
            conversation_in(document, 100)
            spans = [
                {"name": "s", "type": span.type, "input": span.input, "output": span.output}
                for span in open_document(document).spans
            ]
            dice.shuffle(spans)
            read({"input": spans[0]["input"], "output": spans[-1]["output"], "spans": spans})


def one_by_one(request):
    [(key, of_resources)] = request["body"].items()
    scopes, records = ("scopeLogs", "logRecords") if "Logs" in key else ("scopeSpans", "spans")
    for of_resource in of_resources:
        for of_scope in of_resource[scopes]:
            for record in of_scope[records]:
                body = {key: [of_resource | {scopes: [of_scope | {records: [record]}]}]}
                yield {"path": request["path"], "body": body}


@pytest.mark.parametrize("name", ALL)
def test_neither_order_nor_repeats_change_a_conversation(name):
    dice, requests = random.Random(name), recording(name)["requests"]
    singles = [single for request in requests for single in one_by_one(request)]
    singles += dice.sample(singles, len(singles) // 4)
    dice.shuffle(singles)
    expected, shuffled = documents(requests), documents(singles)
    assert expected.keys() == shuffled.keys()
    for trace_id, document in expected.items():
        assert conversation_in(shuffled[trace_id]) == conversation_in(document)
