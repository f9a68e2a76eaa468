"""The board: a card for each monitor, under All monitors or one group."""

import asyncio

from starlette.responses import Response

from tracewatch.monitors.v1.board_pb2 import GetBoardRequest
from tracewatch.monitors.v1.monitors_pb2 import ListMonitorsRequest
from tracewatch.traces.v1.traces_pb2 import ListTracesRequest
from tracewatch_gateway.dashboard.period import MONITOR_DAYS, chosen_period
from tracewatch_gateway.dashboard.visit import Visit, unless_down

# A sparkline is too small for more points than this.
MAX_DAILY_POINTS = 30


async def show(visit: Visit) -> Response:
    period = chosen_period(visit, MONITOR_DAYS)
    board, listed = await asyncio.gather(
        visit.read(GetBoardRequest),
        visit.read(
            ListMonitorsRequest,
            include_summary=True,
            start=period.start,
            end=period.end,
            granularity="day" if int(period.days) <= MAX_DAILY_POINTS else "week",
        ),
    )
    monitors = {monitor["id"]: monitor for monitor in listed["monitors"]}
    group = next((each for each in board["groups"] if each["id"] == visit.param("group")), None)
    on_tab = [monitors[id_] for id_ in group["monitor_ids"] if id_ in monitors] if group else None
    agent = visit.param("agent")
    return await visit.page(
        "board.html",
        period=period,
        groups=board["groups"],
        group=group,
        monitors=listed["monitors"],
        cards=[
            monitor
            for monitor in (listed["monitors"] if on_tab is None else on_tab)
            if agent in (None, monitor["agent_name"])
        ],
        traces=None if monitors else await unless_down(visit.read(ListTracesRequest, limit=1)),
    )


async def show_gaps(visit: Visit) -> Response:
    """The cards' marks for what traces lack. They need analytics, so a script adds them later."""
    listed = await visit.read(ListMonitorsRequest, include_diagnosis=True)
    return await visit.page("board_gaps.html", monitors=listed["monitors"])
