import json
import random

import jsonschema
import orjson
import pytest
from google.protobuf.message_factory import GetMessageClass

from tracewatch.access.v1.api_keys_pb2 import CreateApiKeyResponse
from tracewatch.analytics.v1.query_pb2 import Filter, Group, Row, RunQueryRequest
from tracewatch.analytics.v1.views_pb2 import GetViewResponse
from tracewatch.monitors.v1.board_pb2 import GetBoardResponse
from tracewatch.traces.v1.trace_pb2 import Trace
from tracewatch.traces.v1.traces_pb2 import ListTracesRequest
from tracewatch_common.errors import InvalidInput
from tracewatch_common.protos import TIMESTAMP, field_rules, is_map
from tracewatch_gateway.rest.bindings import all_bindings
from tracewatch_gateway.rest.decoding import merge_json, merge_text
from tracewatch_gateway.rest.encoding import MAX_INLINE_BYTES, render_json, to_json
from tracewatch_gateway.rest.schemas import ResponseSchemas


def decoded(message_type, value):
    message = message_type()
    merge_json(message, value)
    return message


def encoded(message):
    return json.loads(orjson.dumps(to_json(message)))


def from_query(name, text):
    request = ListTracesRequest()
    merge_text(request, request.DESCRIPTOR.fields_by_name[name], text)
    return request


@pytest.mark.parametrize(
    ("value", "member"), [("", "text"), ("7", "text"), (7, "number"), (["a", 2.5], "list")]
)
def test_the_json_type_picks_an_unwrapped_member(value, member):
    condition = decoded(Filter, {"value": value})
    assert condition.value.WhichOneof("kind") == member
    assert encoded(condition)["value"] == value


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (True, "value must be a string or a number or an array"),
        ([["nested"]], "value[0] must be a string or a number"),
        ([None], "value[0] must be a string or a number"),
        (float("nan"), "value must be a number"),
        (10**400, "value is out of range"),
    ],
)
def test_an_unwrapped_value_of_another_type_is_refused(value, reason):
    with pytest.raises(InvalidInput) as refusal:
        decoded(Filter, {"value": value})
    assert str(refusal.value) == reason


def test_an_unwrapped_response_is_its_member():
    response = GetViewResponse(agent_scorecard={})
    assert encoded(response) == {"rows": []}


def test_inlined_keys_appear_in_the_parent_and_only_when_set():
    cells = {"by_alias": {"calls": {"integer": 2**60}, "p95": {}, "tool": {"text": "search"}}}
    assert encoded(Row(cells=cells)) == {"calls": 2**60, "p95": None, "tool": "search"}
    assert encoded(Row(generation_cost={})) == {"estimated_cost_usd": None, "priced": False}
    assert encoded(CreateApiKeyResponse(key="secret")) == {"key": "secret"}


def test_a_header_field_stays_out_of_the_body():
    assert encoded(GetBoardResponse(etag='"1"')) == {"groups": [], "monitor_order": []}


def test_raw_json_is_embedded_as_it_is():
    text = b'{"z":123456789012345678901234567890,"a":[]}'
    body = orjson.dumps(to_json(Trace(input=text)))
    assert b'"input":' + text + b',"output":null' in body
    assert json.loads(decoded(Trace, {"input": {"a": [1]}}).input) == {"a": [1]}


def test_keys_and_words_may_differ_from_the_protos_names():
    query = decoded(RunQueryRequest, {"from": "e", "measures": [{"as": "n", "agg": "uniqExact"}]})
    assert (query.event, query.measures[0].alias) == ("e", "n")
    assert encoded(query)["measures"][0]["agg"] == "uniqExact"
    with pytest.raises(InvalidInput, match="Unknown key: event"):
        decoded(RunQueryRequest, {"event": "e"})


def test_two_members_of_a_oneof_are_refused():
    with pytest.raises(InvalidInput, match="field cannot be given together with bucket"):
        decoded(Group, {"bucket": "day", "field": "tool"})


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2026-09-23T14:00:00Z", "2026-09-23T14:00:00Z"),
        ("2026-09-23T14:00:00.000Z", "2026-09-23T14:00:00Z"),
        ("2026-09-23T14:00:00.25Z", "2026-09-23T14:00:00.250Z"),
        ("2026-09-23T14:00:00", "2026-09-23T14:00:00Z"),
        ("2026-09-23 14:00", "2026-09-23T14:00:00Z"),
        ("2026-09-23", "2026-09-23T00:00:00Z"),
        ("2026-09-23T03:00:00+09:00", "2026-09-22T18:00:00Z"),
        ("2026-09-23T03:00:00 09:00", "2026-09-22T18:00:00Z"),
        ("1970-01-01", "1970-01-01T00:00:00Z"),
    ],
)
def test_times_are_read_as_utc(text, moment):
    assert encoded(from_query("start", text))["start"] == moment


@pytest.mark.parametrize("value", ["yesterday", "2026-02-30", "0001-01-01T00:00+09:00", 1790000000])
def test_what_is_not_a_time_is_refused(value):
    with pytest.raises(InvalidInput, match="start must be an ISO 8601 time"):
        decoded(RunQueryRequest, {"start": value})


def test_a_blank_parameter_means_something_only_as_a_string():
    assert not from_query("limit", "").HasField("limit")
    assert not from_query("start", "").HasField("start")
    assert from_query("agent_name", "").HasField("agent_name")
    assert from_query("has_error", "True").has_error


async def test_a_large_message_renders_like_a_small_one():
    trace = Trace(name="x" * (MAX_INLINE_BYTES + 1))
    assert json.loads(await render_json(trace)) == encoded(trace)


@pytest.mark.parametrize(
    "response",
    [*dict.fromkeys(b.method.output_type for b in all_bindings())],
    ids=lambda each: each.name,
)
def test_whatever_a_response_holds_fits_its_schema(response):
    validator = jsonschema.Draft202012Validator(ResponseSchemas().message(response))
    for seed in range(10):
        message = GetMessageClass(response)()
        fill(message, random.Random(seed), share=seed / 9)
        validator.validate(encoded(message))


def fill(message, chance, share):
    message.SetInParent()
    if message.DESCRIPTOR.full_name == TIMESTAMP:
        return
    for field in message.DESCRIPTOR.fields:
        if chance.random() >= share:
            continue
        target = getattr(message, field.name)
        if is_map(field):
            values = field.message_type.fields_by_name["value"]
            if values.message_type:
                fill(target["priced"], chance, share)
            else:
                target["priced"] = scalar(values, chance)
        elif field.message_type:
            fill(target.add() if field.is_repeated else target, chance, share)
        elif field.is_repeated:
            target.append(scalar(field, chance))
        else:
            setattr(message, field.name, scalar(field, chance))


def scalar(field, chance):
    if field.enum_type:
        return chance.choice(field.enum_type.values[1:]).number
    if field_rules(field).raw_json:
        return chance.choice([b"[1]", b'"text"', b"{}"])
    by_type = {field.TYPE_STRING: "text", field.TYPE_BOOL: True, field.TYPE_DOUBLE: 0.5}
    return by_type.get(field.type, 3)
