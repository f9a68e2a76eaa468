"""Finding traces, and reading one."""

import asyncio

from starlette.responses import Response

from tracewatch.monitors.v1.monitors_pb2 import ListMonitorsRequest
from tracewatch.traces.v1.trace_pb2 import Trace
from tracewatch.traces.v1.traces_pb2 import (
    GetTraceRequest,
    ListAgentNamesRequest,
    ListTracesRequest,
)
from tracewatch_common.errors import InvalidInput
from tracewatch_gateway.dashboard import conversation
from tracewatch_gateway.dashboard.span_tree import span_rows
from tracewatch_gateway.dashboard.visit import Json, Visit
from tracewatch_gateway.rest.encoding import to_json

TEXT_FILTERS = ("query", "agent_name", "thread_id", "user_id", "release", "environment")
FILTERS = (*TEXT_FILTERS, "start", "end", "outcome")
HAS_ERROR = {"failed": True, "ok": False}
SPANS_PER_PAGE = 200


async def show_list(visit: Visit) -> Response:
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


async def show_one(visit: Visit) -> Response:
    request = GetTraceRequest(project_id=visit.ids["project_id"], trace_id=visit.param("id") or "")
    trace = (await visit.call(request)).trace
    watching, shown = await asyncio.gather(
        visit.read(ListMonitorsRequest, agent_name=trace.name),
        asyncio.to_thread(_lay_out, visit, trace),
    )
    return await visit.page("trace.html", monitors=watching["monitors"], **shown)


def _lay_out(visit: Visit, trace: Trace) -> Json:
    """One page of the span tree, and the conversation of the chosen span or the whole trace."""
    rows = span_rows(trace)
    if visit.param("only") == "failed":
        rows = [row for row in rows if row.failed]
    chosen = next((span for span in trace.spans if span.id == visit.param("span")), None)
    offset = visit.number("offset")
    if offset is None:
        position = next((n for n, row in enumerate(rows) if row.span.id == visit.param("span")), 0)
        offset = position - position % SPANS_PER_PAGE
    offset = max(offset, 0)
    turns = conversation.span_turns(chosen) if chosen else conversation.trace_turns(trace)
    raw = {name: getattr(chosen or trace, name, b"") for name in conversation.RAW_FIELDS}
    heading = Trace()
    heading.CopyFrom(trace)
    heading.ClearField("spans")
    return {
        "trace": to_json(heading),
        "span": chosen and to_json(chosen),
        "turns": turns,
        "raw": {name: conversation.indented(text) for name, text in raw.items() if text},
        "rows": rows[offset : offset + SPANS_PER_PAGE],
        "paging": {"offset": offset, "limit": SPANS_PER_PAGE, "total": len(rows)},
    }
