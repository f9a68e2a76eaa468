"""Decides when a rate alert triggers and recovers."""

import asyncio
import time
from datetime import datetime, timedelta
from functools import reduce

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.alerts.v1 import rate_alerts_pb2 as pb
from tracewatch_common.clock import from_timestamp, to_microseconds, to_timestamp
from tracewatch_monitors.alerts import messages
from tracewatch_monitors.alerts.announcing import announce
from tracewatch_monitors.alerts.tables import rate_alerts
from tracewatch_monitors.monitors.lookup import LIVE
from tracewatch_monitors.results.counters import Counts, count_by_day
from tracewatch_monitors.store import AnyRow, Store
from tracewatch_monitors.tables import monitors

# A rate also moves as traces leave its window, and a cool-down ends, with no count changing.
LOOK_AGAIN_SECONDS = 60.0
SHORTEST_REST_SECONDS = 1.0
# Under steady traffic, checking takes about a twentieth of the time at most.
REST_PER_SECOND_OF_CHECKING = 20

ALERTS = (
    select(
        rate_alerts,
        monitors.c.key,
        monitors.c.project_id,
        monitors.c.name,
        monitors.c.agent_name,
        monitors.c.caught_up,
    )
    .join_from(rate_alerts, monitors)
    .where(LIVE)
)


async def watch_rates(store: Store) -> None:
    """Checks every alert, then waits until a count changes."""
    began = time.monotonic()
    async with store.read() as connection:
        alerts = (await connection.execute(ALERTS)).all()
    for alert in alerts:
        await check(store, alert)
    rest = max(REST_PER_SECOND_OF_CHECKING * (time.monotonic() - began), SHORTEST_REST_SECONDS)
    await asyncio.sleep(min(rest, LOOK_AGAIN_SECONDS))
    await store.wakeups[rate_alerts].wait(LOOK_AGAIN_SECONDS - rest)


async def measure(connection: AsyncConnection, alert: AnyRow, now: datetime) -> pb.RateAlert:
    """Takes a row of ALERTS."""
    start = now - timedelta(minutes=alert.window_minutes)
    by_day = await count_by_day(
        connection, [alert.key], to_microseconds(start), to_microseconds(now)
    )
    counts = reduce(Counts.plus, by_day[alert.key].values(), Counts())
    counted = counts.fits if alert.rate_of == pb.RATE_OF_FITS else counts.occurrences
    return pb.RateAlert(
        monitor_id=alert.monitor_id,
        threshold=alert.threshold,
        direction=alert.direction,
        rate_of=alert.rate_of,
        window_minutes=alert.window_minutes,
        min_traces=alert.min_traces,
        cooldown_minutes=alert.cooldown_minutes,
        firing=alert.firing,
        last_triggered_at=to_timestamp(alert.last_triggered_at),
        rate=counted / counts.seen if counts.seen else None,
        traces_seen=counts.seen,
    )


def should_fire(alert: pb.RateAlert, now: datetime) -> bool:
    if alert.traces_seen < alert.min_traces:
        return alert.firing
    if not alert.firing and alert.HasField("last_triggered_at"):
        since = now - from_timestamp(alert.last_triggered_at)
        if since < timedelta(minutes=alert.cooldown_minutes):
            return False
    if alert.direction == pb.DIRECTION_ABOVE:
        return alert.rate > alert.threshold
    return alert.rate < alert.threshold


async def check(store: Store, alert: AnyRow) -> None:
    """Triggers or recovers it if that is due. Does nothing if it has changed since it was read."""
    if not alert.caught_up:
        return
    async with store.read() as connection:
        measured = await measure(connection, alert, store.clock())
    if should_fire(measured, store.clock()) == alert.firing:
        return
    measured.firing = not alert.firing
    async with store.write() as write:
        changed = await write.connection.execute(
            update(rate_alerts)
            .where(rate_alerts.c.monitor_id == alert.monitor_id)
            .where(rate_alerts.c.revision == alert.revision)
            .values(
                firing=measured.firing,
                last_triggered_at=write.now if measured.firing else alert.last_triggered_at,
                revision=alert.revision + 1,
            )
        )
        if changed.rowcount:
            names = alert.project_id, alert.name, alert.agent_name
            await announce(write, messages.about_rate(measured, *names, write.now))
