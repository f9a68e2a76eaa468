"""Describing a monitor, and trying the description on real traces before saving it."""

import asyncio

from starlette.responses import Response

from tracewatch.learning.v1.templates_pb2 import ListTemplatesRequest
from tracewatch.monitors.v1.board_pb2 import GetBoardRequest
from tracewatch.monitors.v1.review_pb2 import PreviewMonitorRequest
from tracewatch.traces.v1.diagnosis_pb2 import DiagnoseAgentsRequest
from tracewatch.traces.v1.traces_pb2 import ListAgentNamesRequest
from tracewatch_gateway.dashboard.visit import Visit, if_possible, unless_down


async def show(visit: Visit) -> Response:
    agents, templates, board = await asyncio.gather(
        unless_down(visit.read(ListAgentNamesRequest)),
        visit.read(ListTemplatesRequest),
        visit.read(GetBoardRequest),
    )
    return await visit.page(
        "new_monitor.html",
        agents=[name for name in agents.get("agent_names", []) if name],
        templates=templates["templates"],
        group=next((each for each in board["groups"] if each["id"] == visit.param("group")), None),
    )


async def show_gaps(visit: Visit) -> Response:
    """What the chosen agent's traces lack or, before one is chosen, the traces that name none."""
    agent = visit.param("agent") or ""
    found = await if_possible(visit.read(DiagnoseAgentsRequest, agent_name=agent))
    return await visit.page("new_monitor_gaps.html", agent=agent, found=found, home=visit.home)


async def preview(visit: Visit) -> Response:
    found = await visit.read(PreviewMonitorRequest, monitor=await visit.body())
    return await visit.page("preview.html", preview=found, home=visit.home)
