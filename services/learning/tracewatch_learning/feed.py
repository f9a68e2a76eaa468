"""Reads retained traces from the analytics service."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress

import grpc

from tracewatch.traces.v1.feed_pb2 import GetDocumentsRequest, SampleFeedRequest, TraceDocument
from tracewatch.traces.v1.feed_pb2_grpc import FeedServiceStub
from tracewatch_learning.registry import Agent

# By trace id, the position in the feed of the version that is wanted; 0 accepts any.
Positions = dict[str, int]

# About half a second of extracting features, which is how long one caller holds up the next.
DOCUMENTS_AT_ONCE = 250
RESTART_SECONDS = 15


class Feed:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel = channel
        self._stub = FeedServiceStub(channel)

    async def wait_out_restart(self) -> None:
        """The services start in any order, which should fail no run."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._channel.channel_ready(), RESTART_SECONDS)

    async def sample(self, agent: Agent, size: int) -> Positions:
        sample = await self._stub.SampleFeed(
            SampleFeedRequest(project_id=agent.project_id, agent_name=agent.name, size=size)
        )
        return {entry.trace_id: entry.position for entry in sample.entries}

    async def documents(
        self, agent: Agent, trace_ids: Iterable[str]
    ) -> AsyncIterator[Sequence[TraceDocument]]:
        """In batches of bounded size. Expired and erased traces are left out."""
        waiting = list(trace_ids)
        while waiting:
            asked = waiting[:DOCUMENTS_AT_ONCE]
            batch = await self._stub.GetDocuments(
                GetDocumentsRequest(project_id=agent.project_id, trace_ids=asked)
            )
            waiting[: len(asked)] = batch.remaining_trace_ids
            yield batch.documents
