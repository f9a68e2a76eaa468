"""Puts the learning service together."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

import grpc

from tracewatch.learning.v1.learning_pb2_grpc import add_LearningServiceServicer_to_server
from tracewatch.learning.v1.runs_pb2_grpc import add_RunServiceServicer_to_server
from tracewatch.learning.v1.templates_pb2_grpc import add_TemplateServiceServicer_to_server
from tracewatch_common.background import repeating
from tracewatch_common.channels import open_service_channel
from tracewatch_common.clock import Clock, utc_now
from tracewatch_common.serving import open_access_control, serving
from tracewatch_common.settings import Settings
from tracewatch_learning.expiry import sweep_features
from tracewatch_learning.feed import Feed
from tracewatch_learning.learning_servicer import LearningServicer
from tracewatch_learning.loader import WorkshopLoader
from tracewatch_learning.metrics import run_gauges
from tracewatch_learning.run_servicer import RunServicer
from tracewatch_learning.settings import LearningSettings
from tracewatch_learning.tables import open_learning_database
from tracewatch_learning.templates import TemplateServicer
from tracewatch_learning.updates import Updates
from tracewatch_learning.worker import Worker

if TYPE_CHECKING:
    from tracewatch_learning.workshop import Workshop


@asynccontextmanager
async def running(settings: Settings, clock: Clock = utc_now) -> AsyncIterator[None]:
    # The judge's matrices are so small that more threads only burn CPU. Read when numpy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    own = LearningSettings.load()
    async with AsyncExitStack() as stack:
        access = await stack.enter_async_context(open_access_control(settings))
        database = await stack.enter_async_context(open_learning_database(settings))
        feed = Feed(await stack.enter_async_context(open_service_channel(settings, "analytics")))

        def build_workshop() -> "Workshop":
            from tracewatch_learning.workshop import Workshop

            return Workshop(database, clock, feed, own, settings.data_dir)

        loader = WorkshopLoader(build_workshop)
        stack.push_async_callback(loader.close)
        updates = Updates(database, clock, own)

        def add_servicers(server: grpc.aio.Server) -> None:
            replica = settings.replica_name("learning")
            learning = LearningServicer(database, clock, own, loader, updates, replica)
            add_LearningServiceServicer_to_server(learning, server)
            add_RunServiceServicer_to_server(RunServicer(database, clock), server)
            add_TemplateServiceServicer_to_server(TemplateServicer(), server)

        worker = Worker(database, clock, loader, own.nightly_at)
        async with (
            worker.running(),
            repeating("Expiring features", partial(sweep_features, database, clock)),
            serving(settings, "learning", access, add_servicers),
        ):
            try:
                with run_gauges(database, clock):
                    yield
            finally:
                updates.end_waits()
