"""Connections to a service."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import grpc

from tracewatch_common import tls
from tracewatch_common.errors import from_rpc_error
from tracewatch_common.logs import REQUEST_ID, request_id
from tracewatch_common.settings import ServiceName, Settings

MAX_REQUEST_BYTES = 64 * 1024 * 1024
# Room for the largest request and its envelope.
MAX_MESSAGE_BYTES = MAX_REQUEST_BYTES + 1024 * 1024
DEFAULT_DEADLINE_SECONDS = 30.0
# A replica that leaves a ping unanswered is taken for stalled, and gets no more calls.
PING_EVERY_MS = 3_000
PING_TIMEOUT_MS = 7_000
RECONNECT_MS = 250

CHANNEL_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    ("grpc.keepalive_time_ms", PING_EVERY_MS),
    ("grpc.keepalive_timeout_ms", PING_TIMEOUT_MS),
    ("grpc.http2.ping_timeout_ms", PING_TIMEOUT_MS),
    ("grpc.http2.max_pings_without_data", 0),
    # Despite its name, how long an attempt to connect may take.
    ("grpc.min_reconnect_backoff_ms", PING_TIMEOUT_MS),
    # The default back-off grows to two minutes, long after a restarted service is ready.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", RECONNECT_MS),
    # A proxy set for downloads must not be handed traces and keys.
    ("grpc.enable_http_proxy", 0),
]


def open_channel(
    settings: Settings, service: ServiceName, *interceptors: grpc.aio.ClientInterceptor
) -> grpc.aio.Channel:
    """A channel that carries no credential of its own, for calls made on a user's behalf."""
    target = _target(settings.address_of(service))
    credentials = tls.channel_credentials(settings)
    if credentials is None:
        return grpc.aio.insecure_channel(target, CHANNEL_OPTIONS, interceptors=interceptors or None)
    options = [*CHANNEL_OPTIONS]
    if settings.tls_server_name:
        options.append(("grpc.ssl_target_name_override", settings.tls_server_name))
    return grpc.aio.secure_channel(target, credentials, options, interceptors=interceptors or None)


def open_service_channel(settings: Settings, service: ServiceName) -> grpc.aio.Channel:
    """Between services: calls carry the service key and a deadline, and raise our own errors."""
    calls = _ServiceCalls(service, settings.require_service_key())
    calls.channel = open_channel(settings, service, calls)
    return calls.channel


def _target(address: str) -> str:
    if "," not in address:
        return address
    return ("ipv6:" if address.startswith("[") else "ipv4:") + address


class _ServiceCalls(grpc.aio.UnaryUnaryClientInterceptor):
    channel: grpc.aio.Channel

    def __init__(self, service: ServiceName, service_key: str) -> None:
        self._service = service
        self._authorization = "authorization", f"Bearer {service_key}"

    async def intercept_unary_unary(
        self,
        continuation: Callable[..., Any],
        client_call_details: grpc.aio.ClientCallDetails,
        request: Any,
    ) -> Any:
        if self.channel.get_state() == grpc.ChannelConnectivity.TRANSIENT_FAILURE:
            # The service may have come up since the last attempt, so the next one decides.
            with suppress(TimeoutError):
                await asyncio.wait_for(self.channel.channel_ready(), 2 * RECONNECT_MS / 1000)
        details = grpc.aio.ClientCallDetails(
            method=client_call_details.method,
            timeout=client_call_details.timeout or DEFAULT_DEADLINE_SECONDS,
            metadata=grpc.aio.Metadata(self._authorization, (REQUEST_ID, request_id.get())),
            credentials=None,
            wait_for_ready=client_call_details.wait_for_ready,
        )
        try:
            return await (await continuation(details, request))
        except grpc.aio.AioRpcError as error:
            raise from_rpc_error(error, self._service) from None
