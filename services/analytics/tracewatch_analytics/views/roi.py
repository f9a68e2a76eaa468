"""The `roi` view: lifetime counts, and daily series of what is retained."""

import asyncio
from datetime import datetime

from sqlalchemy import func, select

from tracewatch.analytics.v1 import views_pb2 as pb
from tracewatch_analytics.query.buckets import DAY
from tracewatch_analytics.query.catalog import REPORTED_EVENTS, TRACES, Field
from tracewatch_analytics.query.language import Measure, Scope
from tracewatch_analytics.query.shaping import Row
from tracewatch_analytics.reported_events import count_lifetime_events
from tracewatch_analytics.storage.tables import agents
from tracewatch_analytics.views.panel import Panel, total
from tracewatch_common.database import Database

LEAST_DAYS = 90
# Retention runs from arrival, so imported history can be much older than that.
MOST_DAYS = 3 * 366

COUNT = Measure("value", "count")
MEAN_RESOLUTION = Measure("days", "avg", Field("resolution_days", "real", ""))


def roi_scope(project_id: str, now: datetime) -> Scope:
    tomorrow = (int(now.timestamp()) // DAY + 1) * DAY
    return Scope(project_id, tomorrow - MOST_DAYS * DAY, tomorrow)


async def roi_view(panel: Panel, database: Database) -> pb.RoiView:
    counts, series = await asyncio.gather(
        _lifetime_counts(database, panel.scope.project_id), _series(panel)
    )
    if not counts.lifetime_traces:
        state = pb.PROJECT_STATE_CONNECT
    else:
        state = pb.PROJECT_STATE_POPULATED if counts.issues else pb.PROJECT_STATE_WAITING
    return pb.RoiView(state=state, counts=counts, base=series)


async def _lifetime_counts(database: Database, project_id: str) -> pb.LifetimeCounts:
    async with database.read() as connection:
        events = await count_lifetime_events(connection, project_id)
        found = await connection.execute(
            select(
                func.count().filter(agents.c.name != ""), func.sum(agents.c.lifetime_traces)
            ).where(agents.c.project_id == project_id, agents.c.lifetime_traces > 0)
        )
    named_agents, traces = found.one()
    return pb.LifetimeCounts(
        agents=named_agents,
        lifetime_traces=int(traces or 0),
        issues=events.get("issue.created", 0),
        resolved=events.get("issue.resolved", 0),
    )


async def _series(panel: Panel) -> pb.RoiSeries:
    all_series = await asyncio.gather(
        panel.series(TRACES, [COUNT, total(TRACES, "error_count")]),
        panel.series(REPORTED_EVENTS["issue.created"], [COUNT]),
        panel.series(REPORTED_EVENTS["issue.resolved"], [COUNT, MEAN_RESOLUTION]),
        panel.series(REPORTED_EVENTS["issue.dismissed"], [COUNT]),
        panel.series(REPORTED_EVENTS["judge.published"], [COUNT]),
    )
    busy_days = (day for days in all_series for day, row in enumerate(days) if row["value"])
    first = min([*busy_days, MOST_DAYS - LEAST_DAYS])
    traces, created, resolved, dismissed, judges = (days[first:] for days in all_series)
    return pb.RoiSeries(
        caught=_points(created),
        resolved=_points(resolved),
        dismissed=_points(dismissed),
        traces=_points(traces),
        errors=_points(traces, "error_count"),
        artifact_iterations=_points(judges),
        resolution_days=[pb.MeanPoint(date=day["date"], value=day["days"]) for day in resolved],
    )


def _points(days: list[Row], alias: str = "value") -> list[pb.CountPoint]:
    return [pb.CountPoint(date=day["date"], value=day[alias]) for day in days]
