"""A round of review: the traces that would teach a monitor most, answered with one key each."""

import asyncio

from starlette.responses import Response

from tracewatch.monitors.v1.monitors_pb2 import GetMonitorRequest
from tracewatch.monitors.v1.review_pb2 import ListReviewTracesRequest
from tracewatch.traces.v1.traces_pb2 import GetTraceRequest
from tracewatch_common.errors import NotFound
from tracewatch_gateway.dashboard.conversation import Turn, trace_turns
from tracewatch_gateway.dashboard.visit import Json, Visit

ROUND_SIZE = 10


async def show(visit: Visit) -> Response:
    found, offered = await asyncio.gather(
        visit.read(GetMonitorRequest), visit.read(ListReviewTracesRequest, limit=ROUND_SIZE)
    )
    # One after another, so that only one whole trace is held at a time.
    traces = [trace | {"turns": await _read_turns(visit, trace)} for trace in offered["traces"]]
    return await visit.page(
        "review.html",
        monitor=found["monitor"],
        traces=[trace for trace in traces if trace["turns"] is not None],
    )


async def _read_turns(visit: Visit, offered: Json) -> list[Turn] | None:
    """None for a trace that has expired since it was offered."""
    request = GetTraceRequest(project_id=visit.ids["project_id"], trace_id=offered["trace_id"])
    try:
        found = await visit.call(request)
    except NotFound:
        return None
    return await asyncio.to_thread(trace_turns, found.trace)
