import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, starmap

from tracewatch.traces.v1 import feed_pb2 as pb
from tracewatch.traces.v1.feed_pb2_grpc import FeedServiceServicer
from tracewatch_analytics.conversation.protos import conversation_in
from tracewatch_analytics.feed.entries import read_moved_agents, read_page, read_sample
from tracewatch_analytics.feed.headers import read_headers
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.traces.documents import Located, fetch, locate
from tracewatch_common.errors import InvalidInput, TracewatchError, Unavailable, reporting_bugs
from tracewatch_common.guard import Context

MAX_TRACE_IDS = 2000
MAX_RESPONSE_BYTES = 8 * 1024 * 1024
MAX_WAIT_SECONDS = 25.0
# How soon a waiting reader learns of a batch that another replica loaded.
SHARED_CHECK_SECONDS = 0.5


class FeedServicer(FeedServiceServicer):
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._moved = asyncio.Event()
        self._stopping = False

    def wake_readers(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()

    def release_readers(self) -> None:
        """A stopping server waits for calls in progress, so none may go on waiting."""
        self._stopping = True
        self.wake_readers()

    async def ReadFeed(self, request: pb.ReadFeedRequest, context: Context) -> pb.ReadFeedResponse:
        return await read_page(self._stores, request)

    async def WaitForFeed(
        self, request: pb.WaitForFeedRequest, context: Context
    ) -> pb.WaitForFeedResponse:
        deadline = time.monotonic() + min(request.wait_seconds, MAX_WAIT_SECONDS)
        while not self._stopping:
            moved = self._moved
            response = await read_moved_agents(self._stores, request.after_position)
            left = deadline - time.monotonic()
            if response.agents or left <= 0:
                return response
            with suppress(TimeoutError):
                pause = min(left, SHARED_CHECK_SECONDS) if self._stores.shared else left
                await asyncio.wait_for(moved.wait(), pause)
        raise Unavailable("The analytics service is stopping; try again shortly")

    async def SampleFeed(
        self, request: pb.SampleFeedRequest, context: Context
    ) -> pb.SampleFeedResponse:
        return await read_sample(self._stores, request)

    async def GetDocuments(
        self, request: pb.GetDocumentsRequest, context: Context
    ) -> pb.GetDocumentsResponse:
        located = await locate(self._stores, request.project_id, _bounded(request.trace_ids))
        sizes = accumulate(where.size for where in located)
        fitting = max(1, sum(size <= MAX_RESPONSE_BYTES for size in sizes))
        found = await fetch(self._stores, request.project_id, located[:fitting])
        return pb.GetDocumentsResponse(
            documents=await asyncio.to_thread(list, starmap(self._document_message, found)),
            remaining_trace_ids=[where.trace_id for where in located[fitting:]],
        )

    async def GetHeaders(
        self, request: pb.GetHeadersRequest, context: Context
    ) -> pb.GetHeadersResponse:
        headers = await read_headers(self._stores, request.project_id, _bounded(request.trace_ids))
        return pb.GetHeadersResponse(headers=headers)

    def _document_message(self, where: Located, document: bytes) -> pb.TraceDocument:
        message = pb.TraceDocument(trace_id=where.trace_id, position=where.position or 0)
        # One trace that cannot be read must not hold up the rest. It goes without a conversation.
        with suppress(TracewatchError), reporting_bugs("Reading a conversation"):
            message.conversation.CopyFrom(conversation_in(document))
        message.expires_at.FromMicroseconds(self._stores.settings.content_expiry(where.received_at))
        return message


def _bounded(trace_ids: Sequence[str]) -> Sequence[str]:
    if len(trace_ids) > MAX_TRACE_IDS:
        raise InvalidInput(f"trace_ids may hold at most {MAX_TRACE_IDS:,} items")
    return trace_ids
