"""The preset views. Each tab also reads the window's coverage, which explains an empty panel."""

import asyncio
from collections.abc import Awaitable

from starlette.responses import Response

from tracewatch.analytics.v1.views_pb2 import GetViewRequest
from tracewatch.traces.v1.diagnosis_pb2 import DiagnoseAgentsRequest
from tracewatch_gateway.dashboard.period import Period, chosen_period
from tracewatch_gateway.dashboard.visit import Json, Visit, if_possible

VIEW_OF_TAB = {
    "overview": "base",
    "agents": "agent_scorecard",
    "tools": "tool_aggregates",
    "models": "model_scorecard",
    "impact": "roi",
}


async def show(visit: Visit) -> Response:
    period = chosen_period(visit)
    tab = visit.choice("tab", *VIEW_OF_TAB)
    window, view, diagnosis = await asyncio.gather(
        _read_view(visit, "window", period),
        _read_view(visit, VIEW_OF_TAB[tab], period),
        _read_diagnosis(visit, tab),
    )
    return await visit.page(
        f"analytics/{tab}.html",
        period=period,
        tab=tab,
        window=window,
        view=view,
        diagnosis=diagnosis,
    )


async def _read_diagnosis(visit: Visit, tab: str) -> Json | None:
    return await if_possible(visit.read(DiagnoseAgentsRequest)) if tab == "agents" else None


def _read_view(visit: Visit, view: str, period: Period) -> Awaitable[Json]:
    return visit.read(
        GetViewRequest,
        view=view,
        start=period.start,
        end_exclusive=period.end,
        granularity=period.granularity,
    )
