"""The gateway's one way to the services. It has no credential: every call carries the user's."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import grpc
from google.protobuf.descriptor import Descriptor, MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tracewatch.access.v1.api_keys_pb2 import GetCurrentApiKeyRequest
from tracewatch_common.access.callers import SURFACE_METADATA, Surface
from tracewatch_common.channels import open_channel
from tracewatch_common.errors import Forbidden, Unauthenticated, Unavailable, from_rpc_error
from tracewatch_common.logs import REQUEST_ID, request_id
from tracewatch_common.protos import all_methods, rpc_path, served_by
from tracewatch_common.settings import SERVICES, ServiceName, Settings

# Longer than any limit that a service sets itself, so the service's reason is the one shown.
CALL_DEADLINE_SECONDS = 60.0
HEALTH_DEADLINE_SECONDS = 2.0
MAX_AUTHORIZATION_CHARACTERS = 1024


class Services:
    def __init__(self, channels: Mapping[ServiceName, grpc.aio.Channel]) -> None:
        self._channels = channels
        self._rpcs: dict[Descriptor, tuple[ServiceName, Callable[..., Awaitable[Any]]]] = {}
        for method in all_methods():
            self.register(method, served_by(method.containing_service))

    def register(self, method: MethodDescriptor, service: ServiceName) -> None:
        read_response = GetMessageClass(method.output_type).FromString
        rpc: Any = self._channels[service].unary_unary(rpc_path(method), None, read_response)
        self._rpcs[method.input_type] = service, rpc

    async def call(self, request: Message, authorization: str, surface: Surface) -> Any:
        """Calls the RPC that takes this type of request, and raises the error that it raised."""
        serialized = request.SerializeToString()
        return await self.forward(request.DESCRIPTOR, serialized, authorization, surface)

    async def forward(
        self,
        request_type: Any,
        request: bytes,
        authorization: str,
        surface: Surface,
        **metadata: str,
    ) -> Any:
        service, rpc = self._rpcs[request_type]
        require_credential(authorization)
        metadata |= {
            "authorization": authorization,
            SURFACE_METADATA: surface,
            REQUEST_ID: request_id.get(),
        }
        try:
            return await rpc(
                request, metadata=tuple(metadata.items()), timeout=CALL_DEADLINE_SECONDS
            )
        except grpc.aio.AioRpcError as error:
            raise from_rpc_error(error, service) from None

    async def require_valid_key(self, authorization: str) -> None:
        """For refusals made in the gateway itself: a bad key is the cause to name first."""
        with suppress(Forbidden, Unavailable):
            await self.call(GetCurrentApiKeyRequest(), authorization, "rest")

    async def not_ready(self) -> list[ServiceName]:
        ready = await asyncio.gather(*map(self._is_ready, SERVICES))
        return [service for service, answers in zip(SERVICES, ready, strict=True) if not answers]

    async def _is_ready(self, service: ServiceName) -> bool:
        health: Any = health_pb2_grpc.HealthStub(self._channels[service])
        try:
            answer = await health.Check(
                health_pb2.HealthCheckRequest(), timeout=HEALTH_DEADLINE_SECONDS
            )
        except grpc.aio.AioRpcError:
            return False
        return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)


def require_credential(authorization: str) -> None:
    """Refuses what cannot be a key. Whether it is one, the service decides."""
    fits_metadata = authorization.isascii() and authorization.isprintable()
    if not (fits_metadata and 0 < len(authorization) <= MAX_AUTHORIZATION_CHARACTERS):
        raise Unauthenticated("Send an API key as 'Authorization: Bearer KEY'")


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        yield Services(
            {
                name: await stack.enter_async_context(open_channel(settings, name))
                for name in SERVICES
            }
        )
