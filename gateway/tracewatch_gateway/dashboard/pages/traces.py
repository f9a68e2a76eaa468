"""Finding traces."""

import asyncio

from starlette.responses import Response

from tracewatch.traces.v1.traces_pb2 import ListAgentNamesRequest, ListTracesRequest
from tracewatch_common.errors import InvalidInput
from tracewatch_gateway.dashboard.visit import Json, Visit

TEXT_FILTERS = ("query", "agent_name", "thread_id", "user_id", "release", "environment")
FILTERS = (*TEXT_FILTERS, "start", "end", "outcome")
HAS_ERROR = {"failed": True, "ok": False}


async def show(visit: Visit) -> Response:
    listed, agents = await asyncio.gather(_search(visit), visit.read(ListAgentNamesRequest))
    return await visit.page(
        "traces.html",
        listed=listed,
        agents=[name for name in agents["agent_names"] if name],
        is_filtered=any(map(visit.param, FILTERS)),
    )


async def _search(visit: Visit) -> Json:
    """A refusal takes the list's place, so that the filters stay there to be corrected."""
    try:
        return await visit.read(
            ListTracesRequest,
            **{name: visit.param(name) for name in (*TEXT_FILTERS, "start", "end", "cursor")},
            has_error=HAS_ERROR.get(visit.param("outcome") or ""),
        )
    except InvalidInput as error:
        return {"refusal": str(error), "data": [], "total": 0, "next_cursor": None}
