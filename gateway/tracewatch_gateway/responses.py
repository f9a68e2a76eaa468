"""JSON responses, and the one place where an error becomes an HTTP status."""

from collections.abc import Mapping
from typing import Any

import orjson
from starlette.responses import Response

from tracewatch_common import errors

HTTP_STATUS: Mapping[type[Exception], int] = {
    errors.InvalidInput: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.StaleWrite: 412,
    errors.TooLarge: 413,
    errors.Unavailable: 503,
    errors.TimedOut: 504,
}
ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def json_response(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(orjson.dumps(body), status, headers, media_type="application/json")


def http_status(error: errors.TracewatchError) -> int:
    return HTTP_STATUS.get(type(error), 500)


def error_response(error: errors.TracewatchError) -> Response:
    status = http_status(error)
    # A reason may quote the request, which can hold half of a surrogate pair.
    detail = str(error).encode(errors="replace").decode()
    return json_response({"detail": detail}, status, ERROR_HEADERS.get(status))
