"""Puts the monitors service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import grpc

from tracewatch.access.v1.api_keys_pb2_grpc import add_ApiKeyServiceServicer_to_server
from tracewatch.access.v1.projects_pb2_grpc import add_ProjectServiceServicer_to_server
from tracewatch.issues.v1.issues_pb2_grpc import add_IssueServiceServicer_to_server
from tracewatch.monitors.v1.board_pb2_grpc import add_BoardServiceServicer_to_server
from tracewatch.monitors.v1.feedback_pb2_grpc import add_FeedbackServiceServicer_to_server
from tracewatch.monitors.v1.monitors_pb2_grpc import add_MonitorServiceServicer_to_server
from tracewatch.monitors.v1.recalibration_pb2_grpc import add_RecalibrationServiceServicer_to_server
from tracewatch.monitors.v1.results_pb2_grpc import add_ResultServiceServicer_to_server
from tracewatch.monitors.v1.review_pb2_grpc import add_ReviewServiceServicer_to_server
from tracewatch_common.background import repeating
from tracewatch_common.clock import Clock, utc_now
from tracewatch_common.serving import open_access_control, serving
from tracewatch_common.settings import Settings
from tracewatch_monitors.access.api_keys import ApiKeyServicer
from tracewatch_monitors.access.first_start import prepare_access
from tracewatch_monitors.access.projects import ProjectServicer
from tracewatch_monitors.alerts.wiring import alerting
from tracewatch_monitors.board import BoardServicer
from tracewatch_monitors.events import send_events
from tracewatch_monitors.feedback.outbox import deliver_leftovers
from tracewatch_monitors.feedback.servicer import FeedbackServicer
from tracewatch_monitors.issues.servicer import IssueServicer
from tracewatch_monitors.judging.feed import FeedWatcher
from tracewatch_monitors.judging.turns import Turns
from tracewatch_monitors.monitors.messages import Describer
from tracewatch_monitors.monitors.metrics import judging_gauges
from tracewatch_monitors.monitors.servicer import MonitorServicer
from tracewatch_monitors.peers import connect
from tracewatch_monitors.recalibration.servicer import RecalibrationServicer
from tracewatch_monitors.recalibration.updates import pull_updates
from tracewatch_monitors.results.servicer import ResultServicer
from tracewatch_monitors.review import ReviewServicer
from tracewatch_monitors.store import open_store
from tracewatch_monitors.sweeping import sweep


@asynccontextmanager
async def running(settings: Settings, clock: Clock = utc_now) -> AsyncIterator[None]:
    async with (
        open_access_control(settings) as access,
        open_store(settings, clock) as store,
        connect(settings) as peers,
        alerting(store) as add_alert_servicers,
    ):
        await prepare_access(access.database, settings, clock())
        feed = FeedWatcher(peers)
        describer = Describer(store, feed)
        turns = Turns(store, peers, feed, settings.replica_name("monitors"))

        def add_servicers(server: grpc.aio.Server) -> None:
            add_ProjectServiceServicer_to_server(ProjectServicer(access.database, clock), server)
            add_ApiKeyServiceServicer_to_server(ApiKeyServicer(access.database, clock), server)
            add_MonitorServiceServicer_to_server(
                MonitorServicer(store, peers, describer, turns), server
            )
            add_ResultServiceServicer_to_server(ResultServicer(store, peers), server)
            add_FeedbackServiceServicer_to_server(FeedbackServicer(store, peers), server)
            add_RecalibrationServiceServicer_to_server(
                RecalibrationServicer(store, peers, describer), server
            )
            add_ReviewServiceServicer_to_server(ReviewServicer(store, peers), server)
            add_BoardServiceServicer_to_server(BoardServicer(store), server)
            add_IssueServiceServicer_to_server(IssueServicer(store, peers), server)
            add_alert_servicers(server)

        async with (
            turns.running(),
            repeating("Hearing from learning", partial(pull_updates, store, peers, turns)),
            repeating("Delivering corrections", partial(deliver_leftovers, store, peers)),
            repeating("Sending events", partial(send_events, store, peers)),
            repeating("Sweeping", partial(sweep, store, peers)),
            serving(settings, "monitors", access, add_servicers),
        ):
            with judging_gauges(store, feed):
                yield
