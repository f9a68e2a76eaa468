"""A service's gRPC server: guarded, with health checks, reflection and a graceful stop."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

import grpc
from google.protobuf.descriptor import MethodDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from tracewatch_common import ports, tls
from tracewatch_common.access.control import AccessControl
from tracewatch_common.access.tables import open_access_database
from tracewatch_common.channels import MAX_MESSAGE_BYTES, PING_EVERY_MS
from tracewatch_common.guard import Guard, Scopes
from tracewatch_common.protos import all_methods, method_rules, served_by
from tracewatch_common.settings import ServiceName, Settings, join_host_port

STOP_GRACE_SECONDS = 5.0
# Clients look a name up again only when a connection ends, which is how they find new replicas.
CONNECTION_AGE_MS = 30_000


def server_options(settings: Settings) -> list[tuple[str, int]]:
    options = [
        # With SO_REUSEPORT a second server would silently take half of the first one's calls.
        ("grpc.so_reuseport", 0),
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ("grpc.http2.min_ping_interval_without_data_ms", PING_EVERY_MS // 2),
        ("grpc.keepalive_permit_without_calls", 1),
    ]
    if settings.database_url is not None:
        options.append(("grpc.max_connection_age_ms", CONNECTION_AGE_MS))
    return options


@asynccontextmanager
async def open_access_control(settings: Settings) -> AsyncIterator[AccessControl]:
    service_key = settings.require_service_key()
    async with open_access_database(settings) as database:
        yield AccessControl(database, service_key)


@asynccontextmanager
async def serving(
    settings: Settings,
    name: ServiceName,
    access: AccessControl,
    add_servicers: Callable[[grpc.aio.Server], None],
    standard_methods: Mapping[MethodDescriptor, Scopes] | None = None,
) -> AsyncIterator[None]:
    """Serves until the block ends, then lets calls in progress finish.

    `standard_methods` gives the scopes of RPCs whose protos are not ours to annotate.
    """
    methods: dict[MethodDescriptor, Scopes] = {
        method: tuple(method_rules(method).scopes)
        for method in all_methods()
        if served_by(method.containing_service) == name
    }
    methods.update(standard_methods or {})
    server = grpc.aio.server(
        interceptors=[Guard(access, methods)],
        options=server_options(settings),
    )
    add_servicers(server)

    service_names = sorted({method.containing_service.full_name for method in methods})
    health_servicer = health.aio.HealthServicer()
    for service_name in service_names:
        await health_servicer.set(service_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_servicer, server)
    listed = [*service_names, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(listed, server)

    ports.require_free(settings.host, settings.port_of(name))
    address = join_host_port(settings.host, settings.port_of(name))
    if credentials := tls.server_credentials(settings):
        server.add_secure_port(address, credentials)
    else:
        server.add_insecure_port(address)
    await server.start()
    try:
        yield
    finally:
        await health_servicer.enter_graceful_shutdown()
        await server.stop(STOP_GRACE_SECONDS)
