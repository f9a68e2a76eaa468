"""The write side in the test's own process, moved on one step at a time by a clock that it sets."""

from datetime import UTC, datetime, timedelta

from tracewatch.api.v1.options_pb2 import SCOPE_INGEST
from tracewatch.traces.v1.feed_pb2 import FeedEntryKind, ReadFeedRequest
from tracewatch_analytics.feed.servicer import FeedServicer
from tracewatch_analytics.ingest.arrivals import Arrival, Delivery
from tracewatch_analytics.ingest.intake import Intake
from tracewatch_analytics.ingest.native import read_trace
from tracewatch_analytics.loading.loader import Loader
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.storage.tables import TraceState
from tracewatch_common.access.callers import Caller

PROJECT = "project"
SENDER = Caller("key", SCOPE_INGEST, None, "grpc")
TABLES = ("documents", "traces", "generations", "tool_calls", "span_errors")


class Clock:
    def __init__(self):
        self.now = datetime(2026, 3, 1, 23, 30, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


class Pipeline:
    def __init__(self, stores):
        self.stores = stores
        self.clock = stores.clock
        self.feed = FeedServicer(stores)
        self.loader = self.start_loader("first")
        self.intake = Intake(stores, self.loader.wakeup)

    def start_loader(self, name):
        prices = PriceStore(self.stores.database, self.clock)
        return Loader(self.stores, prices, name, self.feed.wake_readers)

    async def send(self, *traces, project=PROJECT):
        arrivals = [Arrival.of(read_trace(sent, self.clock()), TraceState.WHOLE) for sent in traces]
        return await self.intake.store(Delivery(project, SENDER, arrivals))

    async def export(self, request):
        arrivals = read_export(request, self.clock()).arrivals
        return await self.intake.store(Delivery(PROJECT, SENDER, arrivals))

    async def load(self, loader=None, **after):
        self.clock.advance(**after)
        while not await (loader or self.loader).take_step():
            pass

    async def select(self, sql):
        return [tuple(row) for row in await self.stores.clickhouse.query(sql)]

    async def counts(self):
        """The rows of each of `TABLES`."""
        counts = ", ".join(f"(SELECT count() FROM {table})" for table in TABLES)
        return (await self.select(f"SELECT {counts}"))[0]

    async def read_feed(self, agent, **page):
        request = ReadFeedRequest(project_id=PROJECT, agent_name=agent, **page)
        return await self.feed.ReadFeed(request, None)

    async def entries(self, agent):
        return [
            (FeedEntryKind.Name(entry.kind).rpartition("_")[2].lower(), entry.trace_id)
            for entry in (await self.read_feed(agent)).entries
        ]
