"""A project's issues, and one issue with its occurrences."""

import asyncio

from starlette.responses import Response

from tracewatch.issues.v1.issues_pb2 import (
    GetIssueRequest,
    ListIssuesRequest,
    ListOccurrencesRequest,
)
from tracewatch_gateway.dashboard.visit import Visit

STATUSES = ("open", "in_progress", "resolved", "dismissed")
OCCURRENCES_PER_PAGE = 20


async def show_list(visit: Visit) -> Response:
    status = visit.choice("status", *STATUSES)
    listed, *counted = await asyncio.gather(
        visit.read(ListIssuesRequest, status=status, offset=visit.number("offset")),
        *(visit.read(ListIssuesRequest, status=each, limit=1) for each in STATUSES),
    )
    totals = {each: page["total"] for each, page in zip(STATUSES, counted, strict=True)}
    return await visit.page("issues.html", listed=listed, chosen=status, totals=totals)


async def show_one(visit: Visit) -> Response:
    found, listed = await asyncio.gather(
        visit.read(GetIssueRequest),
        visit.read(
            ListOccurrencesRequest, limit=OCCURRENCES_PER_PAGE, offset=visit.number("offset")
        ),
    )
    return await visit.page("issue.html", issue=found["issue"], listed=listed)
