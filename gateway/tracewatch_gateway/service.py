"""Puts the gateway together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import uvicorn

from tracewatch_common import ports, tls
from tracewatch_common.settings import Settings
from tracewatch_gateway.app import build_app
from tracewatch_gateway.observing import observed
from tracewatch_gateway.protocol import BoundedProtocol
from tracewatch_gateway.services import connect

STOP_GRACE_SECONDS = 5
# Longer than clients and load balancers keep an idle connection, so they are the ones to close it.
KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        # Signals belong to the process that runs this part.
        return nullcontext()


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[None]:
    tls.require_usable_certificate(settings)
    with ports.listen(settings.host, settings.port) as listener:
        async with connect(settings) as services:
            config = uvicorn.Config(
                observed(build_app(services)),
                ssl_certfile=settings.tls_cert_file,
                ssl_keyfile=settings.tls_key_file,
                http=BoundedProtocol,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=STOP_GRACE_SECONDS,
            )
            server = _Server(config)
            serving = asyncio.create_task(server.serve([listener]))
            try:
                yield
            finally:
                server.should_exit = True
                await serving
