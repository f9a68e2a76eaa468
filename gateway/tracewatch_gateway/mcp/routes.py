"""`/mcp`: checks the key, then hands the request to the SDK."""

import asyncio

from starlette.datastructures import Headers
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tracewatch_gateway.services import Services


def mcp_routes(services: Services) -> list[Route]:
    endpoint = _Endpoint(services)
    return [Route(path, endpoint) for path in ("/mcp", "/mcp/")]


class _Endpoint:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._services.require_valid_key(Headers(scope=scope).get("authorization", ""))
        self._app = self._app or await asyncio.to_thread(self._load)
        await self._app(scope, receive, send)

    def _load(self) -> ASGIApp:
        # The SDK takes half a second and 30 MB to import, and many installations never use it.
        from tracewatch_gateway.mcp.server import build_mcp_app

        return build_mcp_app(self._services)
