"""The nightly run. Each monitor stores its next night, so neither replicas nor downtime matter."""

from datetime import UTC, datetime, time, timedelta

from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.runs_pb2 import RUN_TRIGGER_NIGHTLY
from tracewatch_learning.registry import change_monitor
from tracewatch_learning.runs import start_run
from tracewatch_learning.tables import Row


def next_night(now: datetime, at: time) -> datetime:
    zone = at.tzinfo or UTC
    today = datetime.combine(now.astimezone(zone).date(), at, zone)
    return today if today > now else today + timedelta(days=1)


async def start_nightly_if_due(
    connection: AsyncConnection, monitor: Row, now: datetime, at: time
) -> None:
    """Any number of missed nights make one run, which follows a manual one in progress."""
    if monitor.nightly_at <= now and monitor.run_id is None:
        await start_run(connection, monitor, RUN_TRIGGER_NIGHTLY, now)
        await change_monitor(connection, monitor.id, nightly_at=next_night(now, at))
