"""One monitor: its chart, the traces that fit, its feedback, runs and issues, and the side rail."""

import asyncio
from collections.abc import Awaitable

from starlette.responses import Response

from tracewatch.alerts.v1.rate_alerts_pb2 import GetRateAlertRequest
from tracewatch.issues.v1.issues_pb2 import ListMonitorIssuesRequest
from tracewatch.learning.v1.runs_pb2 import ListRunsRequest
from tracewatch.monitors.v1.board_pb2 import GetBoardRequest
from tracewatch.monitors.v1.feedback_pb2 import ListFeedbackRequest
from tracewatch.monitors.v1.monitors_pb2 import GetMonitorRequest
from tracewatch.monitors.v1.recalibration_pb2 import ListSuggestionsRequest
from tracewatch.monitors.v1.results_pb2 import GetMonitorSummaryRequest, ListMonitorTracesRequest
from tracewatch_common.errors import NotFound
from tracewatch_gateway.dashboard.period import MONITOR_DAYS, Period, chosen_period
from tracewatch_gateway.dashboard.visit import Json, Visit, unless_down

TABS = ("traces", "feedback", "issues", "runs")
TRACES_PER_PAGE = 25


async def show(visit: Visit) -> Response:
    period = chosen_period(visit, MONITOR_DAYS)
    tab = visit.choice("tab", *TABS)
    reads = {
        "found": visit.read(GetMonitorRequest),
        "counted": visit.read(
            GetMonitorSummaryRequest,
            start=period.start,
            end=period.end,
            granularity=period.granularity,
        ),
        "listed": unless_down(_read_tab(visit, tab, period)),
        "pending": visit.read(ListFeedbackRequest),
        "latest": unless_down(visit.read(ListRunsRequest, limit=1)),
        "suggested": visit.read(ListSuggestionsRequest),
        "board": visit.read(GetBoardRequest),
        "rate_alert": _read_rate_alert(visit),
    }
    answers: Json = dict(zip(reads, await asyncio.gather(*reads.values()), strict=True))
    return await visit.page("monitor/page.html", period=period, tab=tab, **answers)


def _read_tab(visit: Visit, tab: str, period: Period) -> Awaitable[Json]:
    cursor = visit.param("cursor")
    if tab == "traces":
        return visit.read(
            ListMonitorTracesRequest,
            start=period.start,
            end=period.end,
            limit=TRACES_PER_PAGE,
            cursor=cursor,
        )
    if tab == "feedback":
        return visit.read(ListFeedbackRequest, include_previews=True, cursor=cursor)
    lists = {"issues": ListMonitorIssuesRequest, "runs": ListRunsRequest}
    return visit.read(lists[tab], cursor=cursor)


async def _read_rate_alert(visit: Visit) -> Json | None:
    try:
        return dict((await visit.read(GetRateAlertRequest))["rate_alert"])
    except NotFound:
        return None
