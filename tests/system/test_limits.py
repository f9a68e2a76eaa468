"""Each limit refuses by name, while the gateway and the services have little memory to spare."""

import gzip
import json
import socket
from contextlib import suppress
from functools import partial

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from tests.support.memory import MIB, growing_at_most
from tests.support.stack import ADMIN_KEY, bearer
from tracewatch_common.errors import InvalidInput
from tracewatch_common.protos import all_methods, field_rules
from tracewatch_common.validation import validate

INGEST, BATCH, OTLP = "/traces/ingest", "/traces/ingest-batch", "/v1/traces"
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
SEND = "/tracewatch.traces.v1.IngestService/SendTraces"
PROTOBUF = {"content-type": "application/x-protobuf"}
GZIP = {"content-encoding": "gzip"}
# Parsed, each of the crowded requests here would take over a gigabyte.
CROWD = 20_000_000


@pytest.fixture
def backend():
    return "sqlite"


@pytest.fixture(autouse=True)
def capped(stack):
    with growing_at_most(600 * MIB, map(stack.part, ["gateway", "analytics", "monitors"])):
        yield


def field(number, *contents):
    """Nested protobuf fields: `field(1, 2, data)` is `data` as field 2 of field 1."""
    data = field(*contents) if len(contents) > 1 else contents[0]
    size, varint = len(data), b""
    while size > 127:
        size, varint = size >> 7, varint + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + varint + bytes([size]) + data


def one_span(*fields):
    return field(1, 2, 2, field(1, b"t" * 16) + field(2, b"s" * 8) + b"".join(fields))


def native(fields):
    return b'{"project_id": "PROJECT", "trace": {"name": "agent", %s}}' % fields


def batch(traces):
    return b'{"project_id": "PROJECT", "traces": %s}' % traces


def array(item, count):
    return b"[" + (item + b",") * (count - 1) + item + b"]"


def nested(depth):
    return b"[" * depth + b"]" * depth


def bomb():
    return gzip.compress(bytes(16 * MIB)) * 256


def deep_attribute():
    value = b""
    for _ in range(1000):
        value = field(5, 1, value)
    return one_span(field(9, 2, value))


def json_in_attributes():
    pair = field(1, b"input.value") + field(2, 1, array(b"[]", CROWD // 40))
    return b"".join(one_span(field(9, pair)) for _ in range(40))


TOO_LARGE, TOO_MANY = (413, "64 MiB"), (413, "2,000,000 values")
TOO_DEEP = (400, "200 deep")
CASES = {
    "a long body": (INGEST, {}, lambda: bytes(64 * MIB + 1), *TOO_LARGE),
    "an endless body": (INGEST, {}, lambda: iter([bytes(MIB)] * 70), *TOO_LARGE),
    "a gzip bomb": (INGEST, GZIP, bomb, *TOO_LARGE),
    "a gzip bomb as OTLP": (OTLP, GZIP | PROTOBUF, bomb, *TOO_LARGE),
    "a gzip bomb as a project": ("/projects", GZIP, bomb, 413, "2 MiB"),
    "empty gzip members": (INGEST, GZIP, lambda: gzip.compress(b"") * 3_000_000, 400, "members"),
    "gzip and padding": (INGEST, GZIP, lambda: gzip.compress(b"") + bytes(60 * MIB), 400, "gzip"),
    "a long MCP message": ("/mcp", {}, lambda: array(b"[]", CROWD), 413, ""),
    "201 levels": (INGEST, {}, lambda: native(b'"input": ' + nested(201)), *TOO_DEEP),
    "a million levels": (INGEST, {}, lambda: native(b'"input": ' + nested(10**6)), *TOO_DEEP),
    "a deep project": ("/projects", {}, partial(nested, 10**6), 400, "nested"),
    "deep OTLP JSON": (OTLP, {}, partial(nested, 10**6), 400, "nested"),
    "a deep attribute": (OTLP, PROTOBUF, deep_attribute, 400, "not a valid"),
    "a long id": (INGEST, {}, lambda: native(b'"id": "%s"' % (b"x" * 501)), 400, "500 characters"),
    "1,001 traces": (BATCH, {}, lambda: batch(array(b"{}", 1001)), 400, "1,000 traces"),
    "20,001 spans": (
        INGEST,
        {},
        lambda: native(b'"spans": ' + array(b"{}", 20_001)),
        400,
        "20,000",
    ),
    "a crowd of traces": (BATCH, {}, lambda: batch(array(b"{}", CROWD)), *TOO_MANY),
    "a crowd in UTF-16": (
        BATCH,
        {},
        lambda: ('["\u2222",' + array(b"{}", CROWD // 2).decode() + "]").encode("utf-16"),
        *TOO_MANY,
    ),
    "a crowd in OTLP JSON": (OTLP, {}, partial(array, b"{}", CROWD), *TOO_MANY),
    "a crowd of spans": (OTLP, PROTOBUF, lambda: field(1, 2, field(2, b"") * CROWD), *TOO_MANY),
    "a crowd inside attributes": (OTLP, PROTOBUF, json_in_attributes, *TOO_MANY),
    "200,001 spans": (OTLP, PROTOBUF, lambda: one_span() * 200_001, 413, "200,000 spans"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_request_past_a_limit_is_refused_by_name(api, project, case):
    path, headers, make_body, status, words = CASES[case]
    body = make_body()
    if isinstance(body, bytes):
        body = body.replace(b"PROJECT", project.encode(), 1)
    headers = {"content-type": "application/json", "x-project-id": project, **headers}

    answer = api.post(path, content=body, headers=headers)

    assert (answer.status_code, words in answer.text) == (status, True), answer.text


@pytest.mark.parametrize(
    ("rpc", "key", "make_request", "code"),
    [
        (EXPORT, ADMIN_KEY, lambda: bytes(512 * MIB), "RESOURCE_EXHAUSTED"),
        (SEND, ADMIN_KEY, lambda: field(2, b"") * CROWD, "RESOURCE_EXHAUSTED"),
        (SEND, "not a key", lambda: field(2, b"") * CROWD, "UNAUTHENTICATED"),
        (SEND, ADMIN_KEY, lambda: b"\xff", "INVALID_ARGUMENT"),
    ],
    ids=["a gzip bomb", "a crowd", "a crowd without a key", "no message"],
)
def test_grpc_has_the_same_limits(stack, rpc, key, make_request, code):
    with stack.channel("analytics") as channel:
        call = channel.unary_unary(rpc).future(
            make_request(), metadata=bearer(key), compression=grpc.Compression.Gzip
        )
        assert call.code().name == code


@pytest.mark.parametrize("opening", [b"GET /", b"GET /healthz HTTP/1.1\r\nx-long: "])
def test_an_endless_url_or_header_is_cut_off(stack, opening):
    sent = 0
    with socket.create_connection(("127.0.0.1", stack.port)) as peer, suppress(ConnectionError):
        peer.sendall(opening)
        while sent < 64:
            peer.sendall(b"x" * MIB)
            sent += 1
    assert sent < 64


def test_refused_requests_do_not_pile_up(stack):
    with growing_at_most(250 * MIB, [stack.part("analytics")]), stack.client("unknown") as api:
        for _ in range(30):
            assert api.post(INGEST, content=bytes(20 * MIB)).status_code == 401


def test_punctuation_in_text_is_not_counted_as_values(api, project):
    text = 'a\\", [b], {c}, \\' * 700_000
    body = json.dumps({"project_id": project, "traces": [{"input": text}]})
    (rejected,) = api.post(BATCH, content=body).json()["rejected"]
    assert rejected["detail"].startswith("trace.name is required")


def test_every_length_that_a_proto_declares_is_enforced():
    messages = [method.input_type for method in all_methods()]
    for message in messages:
        inner = {each.message_type for each in message.fields} - {None, *messages}
        messages.extend(inner)
    limited = [
        each for message in messages for each in message.fields if field_rules(each).max_length
    ]
    assert len(limited) > 20
    for each in limited:
        request = GetMessageClass(each.containing_type)(
            **{
                f.name: filling(f, 1)
                for f in each.containing_type.fields
                if field_rules(f).required
            }
            | {each.name: filling(each, field_rules(each).max_length + 1)}
        )
        with pytest.raises(InvalidInput, match="may hold at most"):
            validate(request)


def filling(descriptor, length):
    items = {descriptor.TYPE_MESSAGE: {}, descriptor.TYPE_STRING: "x", descriptor.TYPE_BYTES: b"x"}
    item = items.get(descriptor.type, 1)
    return [item] * length if descriptor.is_repeated else item * length
