"""OTLP over HTTP: the same export as over gRPC, in protobuf or JSON."""

import asyncio
import base64
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs_pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_pb
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tracewatch_common.channels import MAX_REQUEST_BYTES
from tracewatch_common.errors import InvalidInput, NotFound, TracewatchError
from tracewatch_gateway.bodies import BodyReader
from tracewatch_gateway.otlp_json import read_json_export
from tracewatch_gateway.responses import ERROR_HEADERS, http_status
from tracewatch_gateway.services import Services, require_credential

EXPORT_TRACES = trace_pb.DESCRIPTOR.services_by_name["TraceService"].methods_by_name["Export"]
EXPORT_LOGS = logs_pb.DESCRIPTOR.services_by_name["LogsService"].methods_by_name["Export"]
EXPORTS = {
    "/v1/traces": EXPORT_TRACES,
    "/v1/logs": EXPORT_LOGS,
    # Where the Langfuse SDK sends its spans.
    "/api/public/otel/v1/traces": EXPORT_TRACES,
}
PROTOBUF, JSON = "application/x-protobuf", "application/json"
PROJECT_HEADER = "x-project-id"
MAX_PROJECT_ID_CHARACTERS = 200


def otlp_routes(services: Services, bodies: BodyReader) -> list[Route]:
    endpoint = _Endpoint(services, bodies)
    for method in (EXPORT_TRACES, EXPORT_LOGS):
        services.register(method, "analytics")
    return [Route(path, endpoint.export, methods=["POST"]) for path in EXPORTS]


class _Endpoint:
    def __init__(self, services: Services, bodies: BodyReader) -> None:
        self._services = services
        self._bodies = bodies
        # Parsed JSON takes many times its size.
        self._one_reader = asyncio.Lock()

    async def export(self, http: Request) -> Response:
        media_type = http.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in (PROTOBUF, JSON):
            refusal = InvalidInput(f"Content-Type must be {PROTOBUF} or {JSON}")
            return _respond(_status_of(refusal), JSON, 415)
        try:
            return _respond(await self._forward(http, media_type), media_type, 200)
        except TracewatchError as error:
            return _respond(_status_of(error), media_type, http_status(error))

    async def _forward(self, http: Request, media_type: str) -> Any:
        authorization = _as_bearer(http.headers.get("authorization", ""))
        require_credential(authorization)
        project_id = http.headers.get(PROJECT_HEADER, "")
        request_type = EXPORTS[http.scope["route"].path].input_type
        async with self._bodies.read(http, MAX_REQUEST_BYTES) as body:
            try:
                _require_fit_for_metadata(project_id)
                serialized = (
                    body if media_type == PROTOBUF else await self._convert(body, request_type)
                )
            except TracewatchError:
                await self._services.require_valid_key(authorization)
                raise
            return await self._services.forward(
                request_type, serialized, authorization, "otlp", **{PROJECT_HEADER: project_id}
            )

    async def _convert(self, body: bytes, request_type: Descriptor) -> bytes:
        async with self._one_reader:
            return await asyncio.to_thread(
                lambda: read_json_export(body, GetMessageClass(request_type)).SerializeToString()
            )


def _as_bearer(authorization: str) -> str:
    """The Langfuse SDK sends its secret key as the password of basic authentication."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() != "basic":
        return authorization
    try:
        return f"Bearer {base64.b64decode(credentials).decode().partition(':')[2]}"
    except ValueError:
        return ""


def _require_fit_for_metadata(project_id: str) -> None:
    is_plain = project_id.isascii() and project_id.isprintable()
    if not is_plain or len(project_id) > MAX_PROJECT_ID_CHARACTERS:
        raise NotFound("Project not found")


def _status_of(error: TracewatchError) -> Any:
    return Status(code=error.code.value[0], message=str(error).encode(errors="replace"))


def _respond(message: Message, media_type: str, status: int) -> Response:
    body: bytes | str = message.SerializeToString()
    if media_type == JSON:
        body = json_format.MessageToJson(message, indent=None)
    return Response(body, status, ERROR_HEADERS.get(status), media_type)
