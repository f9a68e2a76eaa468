"""Puts the analytics service together."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import grpc

from tracewatch.api.v1.options_pb2 import SCOPE_INGEST
from tracewatch.traces.v1.conversation_pb2_grpc import add_ConversationServiceServicer_to_server
from tracewatch.traces.v1.diagnosis_pb2_grpc import add_DiagnosisServiceServicer_to_server
from tracewatch.traces.v1.feed_pb2_grpc import add_FeedServiceServicer_to_server
from tracewatch.traces.v1.ingest_pb2_grpc import add_IngestServiceServicer_to_server
from tracewatch.traces.v1.traces_pb2_grpc import add_TraceServiceServicer_to_server
from tracewatch_analytics.conversation.servicer import ConversationServicer
from tracewatch_analytics.diagnosis import DiagnosisServicer
from tracewatch_analytics.feed.servicer import FeedServicer
from tracewatch_analytics.ingest.intake import Intake
from tracewatch_analytics.ingest.servicer import IngestServicer
from tracewatch_analytics.loading.loader import Loader
from tracewatch_analytics.loading.metrics import inbox_gauges
from tracewatch_analytics.otlp.servicer import EXPORT_LOGS, EXPORT_TRACES, OtlpServicer
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.retention import keep_expiring
from tracewatch_analytics.servicers import add_read_servicers
from tracewatch_analytics.storage.scratch import keep_temporary_files_in
from tracewatch_analytics.storage.stores import open_stores
from tracewatch_analytics.traces.servicer import TraceServicer
from tracewatch_common.background import repeating
from tracewatch_common.clock import Clock, utc_now
from tracewatch_common.serving import open_access_control, serving
from tracewatch_common.settings import Settings

OTLP_SCOPES = {EXPORT_TRACES: [SCOPE_INGEST], EXPORT_LOGS: [SCOPE_INGEST]}


@asynccontextmanager
async def running(settings: Settings, clock: Clock = utc_now) -> AsyncIterator[None]:
    # chDB loads Arrow and NumPy if it can, which takes 35 MB for formats that we do not use.
    sys.modules.setdefault("pyarrow", None)  # type: ignore[arg-type]
    async with open_access_control(settings) as access, open_stores(settings, clock) as stores:
        if stores.clickhouse.embedded_in:
            keep_temporary_files_in(settings.data_dir)
        prices = PriceStore(stores.database, clock)
        feed = FeedServicer(stores)
        replica = settings.replica_name("analytics")
        loader = Loader(stores, prices, replica, on_published=feed.wake_readers)
        intake = Intake(stores, loader.wakeup)

        def add_servicers(server: grpc.aio.Server) -> None:
            add_IngestServiceServicer_to_server(IngestServicer(stores, intake, access), server)
            add_TraceServiceServicer_to_server(TraceServicer(stores, prices, loader.wakeup), server)
            add_ConversationServiceServicer_to_server(ConversationServicer(stores, prices), server)
            add_DiagnosisServiceServicer_to_server(DiagnosisServicer(stores), server)
            add_FeedServiceServicer_to_server(feed, server)
            OtlpServicer(stores, intake, access).add_to(server)
            add_read_servicers(server, stores.database, stores.clickhouse, prices, clock)

        async with (
            repeating("Committing traces", intake.commit_waiting),
            repeating("Loading traces", loader.work),
            repeating("Retention", partial(keep_expiring, stores)),
            serving(settings, "analytics", access, add_servicers, OTLP_SCOPES),
        ):
            try:
                with inbox_gauges(stores):
                    yield
            finally:
                feed.release_readers()
