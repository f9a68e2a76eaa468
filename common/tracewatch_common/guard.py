"""What stands before every RPC: the key, its scope, the project, and the request's own rules."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import Any, cast

import grpc
from google.protobuf.descriptor import Descriptor, MethodDescriptor
from google.protobuf.message import DecodeError, Message
from prometheus_client import Histogram

from tracewatch.api.v1.options_pb2 import SCOPE_SERVICE, Scope
from tracewatch_common import census
from tracewatch_common.access.callers import SURFACE_METADATA, Caller, Surface, current_caller
from tracewatch_common.access.control import AccessControl
from tracewatch_common.allowance import Allowance
from tracewatch_common.channels import MAX_MESSAGE_BYTES
from tracewatch_common.errors import EXPLAINED, Forbidden, InvalidInput, TracewatchError, explained
from tracewatch_common.logs import REQUEST_ID, begin_request
from tracewatch_common.protos import enum_words, rpc_path
from tracewatch_common.validation import validate

logger = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]
Scopes = Collection[Scope.ValueType]

OPEN_SERVICES = ("/grpc.health.v1.", "/grpc.reflection.")
GATEWAY_SURFACES = ("rest", "otlp", "dashboard")
# A reason travels as metadata, which clients cap at 8 KiB; a character can take 12 bytes there.
MAX_REASON_CHARACTERS = 600
MAX_HELD_BYTES = 2 * MAX_MESSAGE_BYTES

RPC_SECONDS = Histogram("tracewatch_rpc_seconds", "Time to answer an RPC.", ["rpc", "code"])


class Guard(grpc.aio.ServerInterceptor):
    def __init__(self, access: AccessControl, scopes: Mapping[MethodDescriptor, Scopes]) -> None:
        self._access = access
        self._scopes_by_path = {rpc_path(method): scopes[method] for method in scopes}
        self._request_types = {rpc_path(method): method.input_type for method in scopes}
        self._allowance = Allowance(MAX_HELD_BYTES)

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        path = handler_call_details.method
        handler = await continuation(handler_call_details)
        if handler is None or path.startswith(OPEN_SERVICES):
            return handler

        # The request stays bytes until its key has been checked.
        return grpc.unary_unary_rpc_method_handler(
            partial(self._answer, path, handler), None, handler.response_serializer
        )

    async def _answer(self, path: str, handler: Any, serialized: bytes, context: Context) -> Any:
        started = time.perf_counter()
        metadata: dict[str, Any] = dict(context.invocation_metadata() or ())
        begin_request(metadata.get(REQUEST_ID, ""))
        try:
            with self._allowance.share() as hold:
                hold(len(serialized))
                caller = await self._admit(path, metadata)
                current_caller.set(caller)
                request = await _read(self._request_types[path], handler, serialized)
                await self._check(caller, request)
                response = await handler.unary_unary(request, context)
        except Exception as error:
            # Kept here, the error would hold this frame and its request until a garbage collection.
            code, reason = _status_of(explained(error, path.rpartition("/")[2]))
        else:
            _record(path, grpc.StatusCode.OK, started)
            return response
        _record(path, code, started)
        # So would the exception that `context.abort` raises.
        context.set_code(code)
        context.set_details(reason)
        context.set_trailing_metadata((EXPLAINED,))
        return None

    async def _admit(self, path: str, metadata: Mapping[str, str]) -> Caller:
        claimed = metadata.get(SURFACE_METADATA)
        surface = cast("Surface", claimed if claimed in GATEWAY_SURFACES else "grpc")
        caller = await self._access.authenticate(metadata.get("authorization", ""), surface)
        scopes = self._scopes_by_path.get(path, ())
        if not caller.has_any(scopes):
            raise Forbidden(_describe_missing_scope(caller, scopes))
        return caller

    async def _check(self, caller: Caller, request: Message) -> None:
        if (project_id := _named_project(request)) is not None:
            await self._access.require_project(caller, project_id)
        if caller.scope != SCOPE_SERVICE:
            validate(request)


async def _read(request_type: Descriptor, handler: Any, serialized: bytes) -> Any:
    if len(serialized) > census.UNCOUNTED_BYTES:
        await asyncio.to_thread(census.require_few_values, request_type, serialized)
    try:
        return handler.request_deserializer(serialized)
    except DecodeError:
        raise census.not_a_message(request_type) from None


def _status_of(refusal: TracewatchError) -> tuple[grpc.StatusCode, str]:
    return refusal.code, str(refusal)[:MAX_REASON_CHARACTERS].encode(errors="replace").decode()


def _named_project(request: Any) -> str | None:
    """An `optional project_id` that is unset leaves the project to the servicer."""
    field = request.DESCRIPTOR.fields_by_name.get("project_id")
    if field is None or (field.has_presence and not request.HasField("project_id")):
        return None
    if not request.project_id:
        raise InvalidInput("project_id is required")
    return str(request.project_id)


def _describe_missing_scope(caller: Caller, scopes: Scopes) -> str:
    words = enum_words(Scope.DESCRIPTOR)
    wanted = " or ".join(words[scope] for scope in scopes if scope != SCOPE_SERVICE)
    if not wanted:
        return "No API key may make this call"
    return f"This call needs a key with the {wanted} scope, and this one has {words[caller.scope]}"


def _record(path: str, code: grpc.StatusCode, started: float) -> None:
    seconds = time.perf_counter() - started
    RPC_SECONDS.labels(path, code.name).observe(seconds)
    logger.info("%s %s %.1f ms", path, code.name, 1000 * seconds)
