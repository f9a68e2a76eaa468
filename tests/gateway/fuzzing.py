"""Each reader of untrusted bytes, as a function that may refuse them by name but never break.

The tests give them what Hypothesis draws. For a longer search, guided by coverage:

    uv run --with atheris python -m tests.gateway.fuzzing native -max_total_time=120
"""

import json
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.requests import Request

from tests.analytics.ingest.exports import export, span
from tests.support.shop import refund_trace
from tracewatch.traces.v1.ingest_pb2 import SendTracesRequest
from tracewatch_analytics.ingest.native import parse_json, read_trace
from tracewatch_analytics.ingest.typed import as_native
from tracewatch_analytics.loading.rows import Origin, Rows
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.public_list import PublicList
from tracewatch_analytics.traces.trace import decode_document, encode_document
from tracewatch_common import census
from tracewatch_common.clock import utc_now
from tracewatch_common.errors import InvalidInput
from tracewatch_common.validation import validate
from tracewatch_gateway.otlp_json import read_json_export
from tracewatch_gateway.rest.bindings import all_bindings
from tracewatch_gateway.rest.transcoder import _build_request

BINDINGS = all_bindings()


def native(data):
    with suppress(InvalidInput):
        _load(encode_document(read_trace(parse_json(data, "The body"), utc_now())))


def typed(data):
    with suppress(DecodeError, InvalidInput):
        request = SendTracesRequest.FromString(data)
        validate(request)
        for trace in request.traces:
            _load(encode_document(read_trace(as_native(trace), utc_now())))


def otlp(data):
    try:
        arrivals = read_export(data, utc_now()).arrivals
    except InvalidInput:
        return
    for arrival in arrivals:
        _load(arrival.document)
    # What can be parsed can be counted.
    sum(census._message_values(ExportTraceServiceRequest.DESCRIPTOR, data, 0, len(data)))


def otlp_json(data):
    with suppress(InvalidInput):
        otlp(read_json_export(data).SerializeToString())


def rest(data):
    """A byte that picks the route, and then a path segment, a query string and a body, by lines."""
    binding = BINDINGS[int.from_bytes(data[:1]) % len(BINDINGS)]
    segment, query, body = [*data[1:].split(b"\n", 2), b"", b""][:3]
    scope = {
        "type": "http",
        "query_string": query,
        "headers": [(name.lower().encode(), segment) for name in binding.header_fields],
        "path_params": dict.fromkeys(binding.path_fields, segment.decode("latin-1")),
    }
    with suppress(InvalidInput):
        request = _build_request(binding, Request(scope), body)
        validate(type(request).FromString(request.SerializeToString()))


def _load(document):
    """What was acknowledged has to load."""
    Rows().add(decode_document(document), document, Origin("p", 1, 1, "", "rest"), _prices())


@cache
def _prices():
    return PriceBook(PublicList.bundled(), {})


_CALL = {
    "gen_ai.agent.name": "shop",
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.input_tokens": 7,
    "gen_ai.prompt.0.role": "user",
    "output.value": '{"a": [1, 2.5, "b"]}',
    "langfuse.observation.usage_details": '{"input": 5, "output": 1}',
}
_EXPORT = export(span(1, None, _CALL), span(2, 1, {"ai.operationId": "ai.toolCall"}))
_EXPORT_JSON = json_format.MessageToDict(ExportTraceServiceRequest.FromString(_EXPORT))
for _each in _EXPORT_JSON["resourceSpans"][0]["scopeSpans"][0]["spans"]:
    _each |= {"traceId": "ab" * 16, "spanId": _each["name"][-1] * 16, "status": {"code": 2}}
_TYPED = {"name": "a", "input": b"[1]", "started_at": {"seconds": 9}, "spans": [{"name": "s"}]}
_BODIES = [
    {"name": "a", "agent_name": "b", "kind": "tool", "examples": [{"verdict": "include"}]},
    {
        "from": "tool.called",
        "start": "2026-01-01",
        "measures": [{"agg": "count", "as": "n"}],
        "filters": [{"field": "tool", "op": "in", "value": ["a", 1.5]}],
        "limit": 5,
    },
]

# Sound inputs, from which a search sets out.
SEEDS = {
    native: [json.dumps(refund_trace(0)).encode()],
    typed: [SendTracesRequest(project_id="p", traces=[_TYPED]).SerializeToString()],
    otlp: [_EXPORT],
    otlp_json: [json.dumps(_EXPORT_JSON).encode()],
    rest: [
        bytes([number]) + b"id\n" + rest_of_it
        for number, binding in enumerate(BINDINGS)
        for rest_of_it in (
            [b"\n" + json.dumps(body).encode() for body in _BODIES]
            if binding.body
            else [f"{key}=1".encode() for key in binding.query_fields] or [b""]
        )
    ],
}


if __name__ == "__main__":
    import atheris

    reader = {each.__name__: each for each in SEEDS}[sys.argv[1]]
    _prices()
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("tracewatch_") else ():
            if getattr(value, "__module__", None) == name and hasattr(value, "__code__"):
                atheris.instrument_func(value)
    corpus = Path(tempfile.mkdtemp(prefix="tracewatch-fuzzing-"))
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], str(corpus), *sys.argv[2:]], reader)
    atheris.Fuzz()
