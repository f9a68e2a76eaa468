"""The dashboard's addresses, and what stands around every answer: session, headers and errors."""

import asyncio
from collections.abc import Awaitable, Callable

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tracewatch.access.v1.api_keys_pb2 import GetCurrentApiKeyRequest
from tracewatch.access.v1.projects_pb2 import GetProjectRequest, ListProjectsRequest
from tracewatch_common.errors import NotFound, TracewatchError, Unauthenticated
from tracewatch_common.paging import MAX_PAGE_SIZE
from tracewatch_gateway.bodies import BodyReader
from tracewatch_gateway.dashboard import calls, sessions
from tracewatch_gateway.dashboard.formats import with_query
from tracewatch_gateway.dashboard.pages import (
    analytics,
    board,
    downloads,
    issues,
    monitor,
    new_monitor,
    query,
    review,
    settings,
    trace,
    traces,
)
from tracewatch_gateway.dashboard.routes import PREFIX
from tracewatch_gateway.dashboard.visit import Visit
from tracewatch_gateway.responses import http_status
from tracewatch_gateway.services import Services

Handler = Callable[[Visit], Awaitable[Response]]

PROJECT = "/projects/{project_id}"
PROJECT_PAGES: dict[str, Handler] = {
    "": board.show,
    "/gaps": board.show_gaps,
    "/monitors/new": new_monitor.show,
    "/monitors/new/gaps": new_monitor.show_gaps,
    "/monitors/{monitor_id}": monitor.show,
    "/monitors/{monitor_id}/review": review.show,
    "/traces": traces.show,
    # A sender chooses a trace's id, and browsers rewrite some, such as "..", in a path.
    "/trace": trace.show,
    "/trace/trace.json": downloads.trace,
    "/trace/conversation.json": downloads.conversation,
    "/trace/span.json": downloads.span,
    "/trace/turn.txt": downloads.turn_text,
    "/trace/arguments.json": downloads.turn_arguments,
    "/issues": issues.show_list,
    "/issues/{issue_id}": issues.show_one,
    "/analytics": analytics.show,
    "/analytics/query": query.show,
    "/analytics/query.csv": query.export,
    "/settings": settings.show_projects,
    "/settings/keys": settings.show_keys,
    "/settings/alerts": settings.show_alerts,
}
ACTIONS: dict[str, Handler] = {
    "/sign-in": sessions.sign_in,
    "/sign-out": sessions.sign_out,
    "/calls/{method}": calls.make_call,
    f"{PROJECT}/monitors/new/preview": new_monitor.preview,
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def build_site(services: Services, bodies: BodyReader) -> ASGIApp:
    def route(verb: str, path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            return await handler(Visit(request, services, bodies))

        return Route(path, endpoint, methods=[verb])

    routes = [
        Mount("/static", StaticFiles(packages=[("tracewatch_gateway.dashboard", "static")])),
        *(route("POST", path, _action(handler)) for path, handler in ACTIONS.items()),
        *(route("GET", PROJECT + path, _page(show)) for path, show in PROJECT_PAGES.items()),
        route("GET", "/sign-in", sessions.sign_in_page),
        route("GET", "/", _page(_open_first_project)),
        route("GET", PROJECT + "/{rest:path}", _page(_not_found)),
        route("GET", "/{rest:path}", _page(_not_found)),
    ]
    return _with_headers(Router(routes))


def _action(handler: Handler) -> Handler:
    """Its errors are left to the gateway, which answers them in JSON."""

    async def guarded(visit: Visit) -> Response:
        sessions.require_own_page(visit)
        return await handler(visit)

    return guarded


def _page(show: Handler) -> Handler:
    async def framed(visit: Visit) -> Response:
        try:
            await _read_frame(visit)
            return await show(visit)
        except Unauthenticated:
            return RedirectResponse(with_query(f"{PREFIX}/sign-in", next=visit.link()), 303)
        except TracewatchError as error:
            status = http_status(error)
            return await visit.page("error.html", status, code=status, reason=str(error))

    return framed


async def _read_frame(visit: Visit) -> None:
    key, listed = await asyncio.gather(
        visit.read(GetCurrentApiKeyRequest), visit.read(ListProjectsRequest, limit=MAX_PAGE_SIZE)
    )
    key = key["api_key"]
    visit.frame.update(key=key, can_change=key["scope"] == "admin", projects=listed["projects"])
    if "project_id" in visit.ids:
        visit.frame.update(await visit.read(GetProjectRequest), home=visit.home)


async def _open_first_project(visit: Visit) -> Response:
    """The one that this browser had open last, if the key can open it."""
    ids = [project["id"] for project in visit.frame["projects"]]
    last = visit.http.cookies.get("tracewatch_project")
    return RedirectResponse(f"{PREFIX}/projects/{last if last in ids else ids[0]}", 303)


async def _not_found(visit: Visit) -> Response:
    raise NotFound("There is no page at this address")


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope["path"].startswith(f"{PREFIX}/static/")
        added = HEADERS | {"Cache-Control": "no-cache" if is_static else "no-store"}

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(added)
            await send(message)

        await app(scope, receive, send_with_headers)

    return serve
