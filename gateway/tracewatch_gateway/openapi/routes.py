"""`/openapi.json` and `/docs`. Both are made on first use, and need no key."""

from functools import cache

import orjson
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from tracewatch_gateway.openapi.document import build_document

PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def openapi_routes() -> list[Route]:
    # Starlette runs plain functions in a thread.
    def document(request: Request) -> Response:
        return Response(_document(), media_type="application/json")

    def page(request: Request) -> Response:
        return HTMLResponse(_page(), headers={"Content-Security-Policy": PAGE_POLICY})

    return [Route("/openapi.json", document), Route("/docs", page)]


@cache
def _document() -> bytes:
    return orjson.dumps(build_document())


@cache
def _page() -> bytes:
    from tracewatch_gateway.openapi.page import render_page

    return render_page(build_document()).encode()
