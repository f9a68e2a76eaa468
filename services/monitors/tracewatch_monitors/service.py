"""Puts the monitors service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc

from tracewatch.access.v1.api_keys_pb2_grpc import add_ApiKeyServiceServicer_to_server
from tracewatch.access.v1.projects_pb2_grpc import add_ProjectServiceServicer_to_server
from tracewatch_common.clock import Clock, utc_now
from tracewatch_common.serving import open_access_control, serving
from tracewatch_common.settings import Settings
from tracewatch_monitors.access.api_keys import ApiKeyServicer
from tracewatch_monitors.access.first_start import prepare_access
from tracewatch_monitors.access.projects import ProjectServicer


@asynccontextmanager
async def running(settings: Settings, clock: Clock = utc_now) -> AsyncIterator[None]:
    async with open_access_control(settings) as access:
        await prepare_access(access.database, settings, clock())

        def add_servicers(server: grpc.aio.Server) -> None:
            add_ProjectServiceServicer_to_server(ProjectServicer(access.database, clock), server)
            add_ApiKeyServiceServicer_to_server(ApiKeyServicer(access.database, clock), server)

        async with serving(settings, "monitors", access, add_servicers):
            yield
