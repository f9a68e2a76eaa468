from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from tracewatch_analytics.settings import TraceSettings
from tracewatch_analytics.storage.clickhouse import ClickHouse, open_clickhouse
from tracewatch_analytics.storage.tables import open_analytics_database
from tracewatch_common.clock import Clock, to_microseconds
from tracewatch_common.database import Database
from tracewatch_common.settings import Settings


@dataclass(frozen=True)
class Stores:
    """Where traces are kept, and the settings and the clock that say for how long."""

    database: Database
    clickhouse: ClickHouse
    settings: TraceSettings
    clock: Clock
    # Whether other replicas may write here too, so that a change can come without a wake-up.
    shared: bool

    def now(self) -> int:
        return to_microseconds(self.clock())

    def content_cutoff(self) -> int:
        return self.settings.content_cutoff(self.clock())


@asynccontextmanager
async def open_stores(settings: Settings, clock: Clock) -> AsyncIterator[Stores]:
    trace_settings = TraceSettings.load()
    async with open_analytics_database(settings) as database, open_clickhouse(settings) as events:
        yield Stores(database, events, trace_settings, clock, settings.database_url is not None)
