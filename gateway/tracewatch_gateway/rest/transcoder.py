"""Turns an HTTP request into its RPC, and the answer into an HTTP response."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tracewatch.traces.v1.ingest_pb2 import IngestTraceRequest
from tracewatch_common.channels import MAX_REQUEST_BYTES
from tracewatch_common.errors import InvalidInput
from tracewatch_common.protos import field_rules
from tracewatch_gateway.bodies import MAX_DECODED_BODY_BYTES, BodyReader
from tracewatch_gateway.rest.bindings import Binding, all_bindings
from tracewatch_gateway.rest.decoding import merge_json, merge_text, parse_json
from tracewatch_gateway.rest.encoding import render_json
from tracewatch_gateway.rest.pooling import MAX_POOLED_BYTES, IngestPool
from tracewatch_gateway.services import Services, require_credential

# RFC 9745: the date since which the older paths have been deprecated.
DEPRECATED_SINCE = "@1798761600"


def rest_routes(services: Services, bodies: BodyReader) -> list[Route]:
    by_path: dict[str, dict[str, Binding]] = defaultdict(dict)
    # Routes are tried one by one, so the busiest go first.
    for binding in sorted(all_bindings(), key=lambda each: not each.takes_raw_body):
        by_path[binding.path][binding.verb] = binding
    return [
        Route(path, _Endpoint(by_verb, services, bodies).answer, methods=list(by_verb))
        for path, by_verb in by_path.items()
    ]


class _Endpoint:
    def __init__(self, by_verb: Mapping[str, Binding], services: Services, bodies: BodyReader):
        self._by_verb = by_verb
        self._services = services
        self._bodies = bodies
        self._pool = IngestPool(services)

    async def answer(self, http: Request) -> Response:
        binding = self._by_verb["GET" if http.method == "HEAD" else http.method]
        authorization = http.headers.get("authorization", "")
        require_credential(authorization)
        limit = MAX_REQUEST_BYTES if binding.takes_raw_body else MAX_DECODED_BODY_BYTES
        async with self._bodies.read(http, limit) as body:
            try:
                request = _build_request(binding, http, body)
            except InvalidInput:
                await self._services.require_valid_key(authorization)
                raise
            if isinstance(request, IngestTraceRequest) and len(body) <= MAX_POOLED_BYTES:
                response = await self._pool.send(body, authorization)
            else:
                response = await self._services.call(request, authorization, "rest")
        return await _build_response(binding, response)


def _build_request(binding: Binding, http: Request, body: bytes) -> Message:
    request = GetMessageClass(binding.method.input_type)()
    _merge_body(request, binding, body)
    for key, text in [*http.query_params.multi_items(), *binding.presets.items()]:
        if key not in binding.query_fields:
            allowed = ", ".join(binding.query_fields) or "none"
            raise InvalidInput(f"Unknown query parameter: {key[:200]} (allowed: {allowed})")
        merge_text(request, binding.query_fields[key], text)
    for header, field in binding.header_fields.items():
        if header in http.headers:
            merge_text(request, field, http.headers[header])
    for name, field in binding.path_fields.items():
        merge_text(request, field, unquote(http.path_params[name]))
    return request


def _merge_body(request: Any, binding: Binding, body: bytes) -> None:
    if binding.takes_raw_body:
        setattr(request, binding.body, body)
    elif binding.body == "*":
        reserved = [*binding.path_fields, *(field.name for field in binding.header_fields.values())]
        # An action such as recalibrate takes no keys, and callers send it no body.
        merge_json(request, parse_json(body) if body else {}, reserved=reserved)
    elif binding.body:
        merge_json(getattr(request, binding.body), parse_json(body))


async def _build_response(binding: Binding, response: Any) -> Response:
    if binding.success_status == 204:
        return Response(status_code=204)
    content = binding.content_of(response)
    headers = {
        header: value
        for field, value in content.ListFields()
        if (header := field_rules(field).header)
    }
    if binding.deprecated:
        headers["Deprecation"] = DEPRECATED_SINCE
    return Response(await render_json(content), binding.success_status, headers, "application/json")
