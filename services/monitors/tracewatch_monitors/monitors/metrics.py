"""Tells Prometheus whether judging keeps up. Every replica reports on all monitors."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import select

from tracewatch.learning.v1.judge_pb2 import JudgeStatus
from tracewatch.monitors.v1.monitors_pb2 import MONITOR_STATUS_FAILED
from tracewatch_common.metrics import gauge
from tracewatch_monitors.judging.feed import FeedWatcher
from tracewatch_monitors.monitors.lookup import LIVE
from tracewatch_monitors.monitors.messages import status_of
from tracewatch_monitors.store import AnyRow, Store
from tracewatch_monitors.tables import monitors


@contextmanager
def judging_gauges(store: Store, feed: FeedWatcher) -> Iterator[None]:
    async def all_monitors() -> Sequence[AnyRow]:
        async with store.read() as connection:
            return (await connection.execute(select(monitors).where(LIVE))).all()

    async def longest_wait() -> float:
        lags = await feed.lags(await all_monitors(), store.clock())
        return math.nan if None in lags else max((lag.seconds for lag in lags if lag), default=0)

    async def failed() -> float:
        now = store.clock()
        statuses = [
            status_of(monitor, JudgeStatus.FromString(monitor.judge), now)
            for monitor in await all_monitors()
        ]
        return statuses.count(MONITOR_STATUS_FAILED)

    with (
        gauge("tracewatch_judging_lag_seconds", "The longest wait of a trace", longest_wait),
        gauge("tracewatch_failed_monitors", "Monitors that cannot learn or judge", failed),
    ):
        yield
