"""Gives each HTTP request an id, which follows it into the services, and counts it."""

import time

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracewatch_common.logs import REQUEST_ID, begin_request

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
                REQUEST_SECONDS.labels(message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await app(scope, receive, send_with_id)

    return observing
