"""The services that this one calls. Neither of them ever calls back."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import grpc

from tracewatch.analytics.v1.events_pb2_grpc import EventServiceStub
from tracewatch.learning.v1.learning_pb2_grpc import LearningServiceStub
from tracewatch.learning.v1.runs_pb2_grpc import RunServiceStub
from tracewatch.learning.v1.templates_pb2_grpc import TemplateServiceStub
from tracewatch.traces.v1.diagnosis_pb2_grpc import DiagnosisServiceStub
from tracewatch.traces.v1.feed_pb2 import GetHeadersRequest, TraceHeader
from tracewatch.traces.v1.feed_pb2_grpc import FeedServiceStub
from tracewatch_common.channels import open_service_channel
from tracewatch_common.errors import TimedOut, Unavailable
from tracewatch_common.settings import Settings

OUTAGES = (Unavailable, TimedOut)
LONG_POLL_SECONDS = 25
# For a call that improves an answer but must not hold it up.
BRIEF_DEADLINE_SECONDS = 2.0
# An LLM teacher may be asked.
JUDGING_DEADLINE_SECONDS = 120.0


class Peers:
    def __init__(self, analytics: grpc.aio.Channel, learning: grpc.aio.Channel) -> None:
        self.feed = FeedServiceStub(analytics)
        self.diagnosis = DiagnosisServiceStub(analytics)
        self.events = EventServiceStub(analytics)
        self.learning = LearningServiceStub(learning)
        self.runs = RunServiceStub(learning)
        self.templates = TemplateServiceStub(learning)

    async def retained_traces(
        self, project_id: str, trace_ids: Iterable[str]
    ) -> dict[str, TraceHeader]:
        """The headers of those traces that have neither expired nor been erased."""
        request = GetHeadersRequest(project_id=project_id, trace_ids=trace_ids)
        if not request.trace_ids:
            return {}
        found = await self.feed.GetHeaders(request)
        return {header.trace_id: header for header in found.headers}


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Peers]:
    async with (
        open_service_channel(settings, "analytics") as analytics,
        open_service_channel(settings, "learning") as learning,
    ):
        yield Peers(analytics, learning)
