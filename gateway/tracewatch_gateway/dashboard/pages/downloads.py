"""A trace, or a part of it, as a file. Nothing is cut, and no browser shows one as a page."""

import re

from starlette.responses import Response

from tracewatch.traces.v1.conversation_pb2 import Turn
from tracewatch_common.errors import NotFound
from tracewatch_gateway.dashboard.trace_reads import (
    find_span,
    find_turn,
    read_conversation,
    read_trace,
)
from tracewatch_gateway.dashboard.visit import Visit
from tracewatch_gateway.rest.encoding import render_json

MEDIA_TYPES = {"json": "application/json", "txt": "text/plain"}
# A sender chooses ids, so only these of their characters go into a file's name.
NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")
MAX_ID_CHARACTERS = 64


async def trace(visit: Visit) -> Response:
    whole = await read_trace(visit, _trace_id(visit))
    return _attachment(await render_json(whole), "json", _trace_id(visit))


async def conversation(visit: Visit) -> Response:
    whole = await read_conversation(visit, _trace_id(visit))
    return _attachment(await render_json(whole), "json", _trace_id(visit), "conversation")


async def span(visit: Visit) -> Response:
    found = find_span(await read_trace(visit, _trace_id(visit)), visit.param("span"))
    if found is None:
        raise NotFound("This trace has no such span")
    return _attachment(await render_json(found), "json", _trace_id(visit), "span", found.id)


async def turn_text(visit: Visit) -> Response:
    text = (await _read_turn(visit)).text.encode()
    return _attachment(text, "txt", _trace_id(visit), "turn", visit.number("turn"))


async def turn_arguments(visit: Visit) -> Response:
    given = (await _read_turn(visit)).call.arguments or b"null"
    return _attachment(given, "json", _trace_id(visit), "turn", visit.number("turn"), "arguments")


def _trace_id(visit: Visit) -> str:
    return visit.param("id") or ""


async def _read_turn(visit: Visit) -> Turn:
    whole = await read_conversation(visit, _trace_id(visit))
    return find_turn(list(whole.turns), visit.number("turn"))


def _attachment(body: bytes, extension: str, *words: object) -> Response:
    name = "-".join(NOT_IN_A_NAME.sub("_", str(word))[:MAX_ID_CHARACTERS] for word in words)
    headers = {"Content-Disposition": f'attachment; filename="trace-{name}.{extension}"'}
    return Response(body, headers=headers, media_type=MEDIA_TYPES[extension])
