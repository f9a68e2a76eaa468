"""Where the dashboard joins the gateway. The rest of it is imported at its first visit."""

from functools import cache

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tracewatch_gateway.bodies import BodyReader
from tracewatch_gateway.services import Services

PREFIX = "/ui"


def dashboard_routes(services: Services, bodies: BodyReader) -> list[BaseRoute]:
    @cache
    def site() -> ASGIApp:
        from tracewatch_gateway.dashboard.site import build_site

        return build_site(services, bodies)

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        await site()(scope, receive, send)

    async def enter(request: Request) -> Response:
        return RedirectResponse(f"{PREFIX}/")

    return [Route("/", enter), Mount(PREFIX, serve)]
