"""Puts the analytics service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tracewatch_analytics.storage.clickhouse import open_clickhouse
from tracewatch_analytics.storage.tables import open_analytics_database
from tracewatch_common.clock import Clock, utc_now
from tracewatch_common.serving import open_access_control, serving
from tracewatch_common.settings import Settings


@asynccontextmanager
async def running(settings: Settings, clock: Clock = utc_now) -> AsyncIterator[None]:
    async with (
        open_access_control(settings) as access,
        open_analytics_database(settings),
        open_clickhouse(settings),
        serving(settings, "analytics", access, lambda server: None),
    ):
        yield
