"""Gives each HTTP request an id, which follows it into the services, and counts it."""

import logging
import time

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracewatch_common.logs import REQUEST_ID, begin_request

logger = logging.getLogger(__name__)

REQUEST_ID_HEADER = REQUEST_ID.encode()
REQUEST_SECONDS = Histogram(
    "tracewatch_http_request_seconds", "Time until an HTTP response begins.", ["status"]
)


def observed(app: ASGIApp) -> ASGIApp:
    async def observing(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        offered = dict(scope["headers"]).get(REQUEST_ID_HEADER, b"")
        header = REQUEST_ID_HEADER, begin_request(offered.decode("latin-1")).encode()

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), header]
                seconds = time.perf_counter() - started
                REQUEST_SECONDS.labels(message["status"]).observe(seconds)
                # Not the path, which holds what users chose. The RPC's own line names the call.
                logger.info("%s %s %.1f ms", scope["method"], message["status"], 1000 * seconds)
            await send(message)

        await app(scope, receive, send_with_id)

    return observing
