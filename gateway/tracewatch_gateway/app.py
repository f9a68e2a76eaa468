"""The HTTP application: every door on one port."""

from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tracewatch_common.errors import TracewatchError, Unavailable
from tracewatch_gateway.bodies import BodyReader
from tracewatch_gateway.dashboard.routes import dashboard_routes
from tracewatch_gateway.mcp.routes import mcp_routes
from tracewatch_gateway.openapi.routes import openapi_routes
from tracewatch_gateway.otlp import otlp_routes
from tracewatch_gateway.responses import error_response, json_response
from tracewatch_gateway.rest.transcoder import rest_routes
from tracewatch_gateway.services import Services


def build_app(services: Services) -> ASGIApp:
    bodies = BodyReader()
    routes = [
        *_probe_routes(services),
        *otlp_routes(services, bodies),
        *rest_routes(services, bodies),
        *mcp_routes(services),
        *openapi_routes(),
        *dashboard_routes(services, bodies),
    ]
    handlers: dict[Any, Any] = {
        TracewatchError: _explain_error,
        HTTPException: _explain_missing_route,
        ClientDisconnect: _ignore_disconnect,
        Exception: _hide_bug,
    }
    return _route_on_raw_path(Starlette(routes=routes, exception_handlers=handlers))


def _probe_routes(services: Services) -> list[Route]:
    async def healthz(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def readyz(request: Request) -> Response:
        if waiting_for := await services.not_ready():
            raise Unavailable(f"These services do not answer: {', '.join(waiting_for)}")
        return json_response({"status": "ready"})

    return [Route("/healthz", healthz), Route("/readyz", readyz)]


def _route_on_raw_path(app: ASGIApp) -> ASGIApp:
    """Senders choose trace ids, so an escaped `/` must stay inside its path segment."""

    async def with_raw_path(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["raw_path"].decode("latin-1")
        await app(scope, receive, send)

    return with_raw_path


async def _explain_error(request: Request, error: TracewatchError) -> Response:
    return error_response(error)


async def _explain_missing_route(request: Request, error: HTTPException) -> Response:
    detail = f"There is no route for {request.method} {request.scope['path'][:200]}"
    return json_response({"detail": detail}, error.status_code, error.headers)


async def _ignore_disconnect(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=400)


async def _hide_bug(request: Request, error: Exception) -> Response:
    return error_response(TracewatchError("Internal error; the gateway's log has more"))
