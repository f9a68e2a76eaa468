"""Signing in and out. The cookie holds a session's secret, never the key."""

import hmac
from contextlib import suppress

from starlette.responses import Response

from tracewatch.access.v1.api_keys_pb2 import CreateSessionRequest, EndSessionRequest
from tracewatch_common.clock import from_timestamp
from tracewatch_common.errors import Forbidden, Unauthenticated
from tracewatch_gateway.dashboard.routes import PREFIX
from tracewatch_gateway.dashboard.visit import SESSION_COOKIE, Visit
from tracewatch_gateway.responses import json_response


def require_own_page(visit: Visit) -> None:
    """Another site can neither read the token nor, without CORS, send a header of its choice."""
    sent = visit.http.headers.get("x-csrf-token", "")
    if not hmac.compare_digest(sent.encode(), visit.csrf_token.encode()):
        raise Forbidden("This page is out of date; reload it and try again")


async def sign_in_page(visit: Visit) -> Response:
    wanted = visit.param("next") or ""
    destination = wanted if wanted.startswith(f"{PREFIX}/projects/") else f"{PREFIX}/"
    return await visit.page("sign_in.html", destination=destination)


async def sign_in(visit: Visit) -> Response:
    authorization = visit.http.headers.get("authorization", "")
    session = await visit.services.call(CreateSessionRequest(), authorization, "dashboard")
    response = json_response({})
    response.set_cookie(
        SESSION_COOKIE,
        session.secret,
        expires=from_timestamp(session.expires_at),
        path=PREFIX,
        # Behind a proxy that ends TLS, only the browser knows the scheme.
        secure=visit.http.headers.get("origin", "").startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response


async def sign_out(visit: Visit) -> Response:
    with suppress(Unauthenticated):
        await visit.call(EndSessionRequest(secret=visit.session))
    response = json_response({})
    response.delete_cookie(SESSION_COOKIE, PREFIX)
    return response
