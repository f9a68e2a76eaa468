"""Computes each trace's features once, for all its agent's monitors, and stores them."""

import asyncio
import copy
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakValueDictionary

from sqlalchemy import func, select

from tracewatch.traces.v1.conversation_pb2 import Conversation
from tracewatch.traces.v1.feed_pb2 import TraceDocument
from tracewatch_common.clock import Clock, from_timestamp
from tracewatch_common.database import Database
from tracewatch_common.errors import TracewatchError, reporting_bugs
from tracewatch_learning.feed import Feed, Positions
from tracewatch_learning.judging import Encoder, Features, extract_features
from tracewatch_learning.registry import Agent, is_watched, overwrite_features
from tracewatch_learning.tables import features

READ_AT_ONCE = 2_000
# Raised when conversations are read otherwise, since features point into them by position.
READING = 1


@dataclass(frozen=True, slots=True)
class Batch:
    """Traces read together, by id. A trace has either features or an error."""

    conversations: dict[str, Conversation]
    features: dict[str, Features]
    errors: dict[str, str]


class FeatureStore:
    def __init__(self, database: Database, clock: Clock, feed: Feed, encoder: Encoder) -> None:
        self._database = database
        self._clock = clock
        self._feed = feed
        self._encoder = encoder
        self._storing = True
        self._extracting: WeakValueDictionary[Agent, asyncio.Lock] = WeakValueDictionary()
        # Judges and features of one format work together, however their traces were read.
        self.format = f"{encoder.fingerprint}.{Features.VERSION}"
        # A retained trace's features of another edition are treated as missing.
        self.edition = f"{self.format}.{READING}"

    def without_storing(self) -> Self:
        store = copy.copy(self)
        store._storing = False
        return store

    async def sample(self, agent: Agent, size: int) -> dict[str, Features]:
        return await self.get(agent, await self._feed.sample(agent, size))

    async def get(self, agent: Agent, wanted: Positions) -> dict[str, Features]:
        """In the order wanted, without the traces that have gone or that break the judge."""
        found = await self.read(agent, wanted)
        async for batch in self.batches(agent, [id_ for id_ in wanted if id_ not in found]):
            found |= batch.features
        return {trace_id: found[trace_id] for trace_id in wanted if trace_id in found}

    async def read(self, agent: Agent, wanted: Positions) -> dict[str, Features]:
        """Only those that are stored."""
        trace_ids = list(wanted)
        found: dict[str, bytes] = {}
        current = select(*features.c["trace_id", "position", "data"]).where(
            features.c.agent_key == agent.key,
            features.c.edition == self.edition,
            features.c.expires_at > self._clock(),
        )
        for start in range(0, len(trace_ids), READ_AT_ONCE):
            named = features.c.trace_id.in_(trace_ids[start : start + READ_AT_ONCE])
            async with self._database.read() as connection:
                rows = await connection.execute(current.where(named))
            found |= {id_: data for id_, position, data in rows if position >= wanted[id_]}
        return await decode_features(found)

    async def count(self, agent: Agent, at_most: int) -> int:
        stored = select(features.c.trace_id).filter_by(agent_key=agent.key, edition=self.edition)
        async with self._database.read() as connection:
            return (
                await connection.scalar(
                    select(func.count()).select_from(stored.limit(at_most).subquery())
                )
                or 0
            )

    async def batches(self, agent: Agent, trace_ids: Iterable[str]) -> AsyncIterator[Batch]:
        """The traces' newest conversations, each with the features of that very version."""
        async for sources in self._feed.documents(agent, trace_ids):
            # Monitors that are created together would otherwise each extract the same traces.
            async with self._extracting.setdefault(agent, asyncio.Lock()):
                stored = await self.read(agent, {s.trace_id: s.position for s in sources})
                batch = await asyncio.to_thread(self._complete, sources, stored)
                if self._storing:
                    fresh = [source for source in sources if source.trace_id not in stored]
                    await self._write(agent, fresh, batch.features)
            yield batch

    def _complete(self, sources: Sequence[TraceDocument], stored: dict[str, Features]) -> Batch:
        batch = Batch({}, dict(stored), {})
        try:
            self._extract(sources, batch)
        except TracewatchError:
            for source in sources:
                try:
                    self._extract([source], batch)
                except TracewatchError as error:
                    batch.errors[source.trace_id] = str(error)
        return batch

    def _extract(self, sources: Sequence[TraceDocument], batch: Batch) -> None:
        with reporting_bugs("Reading a trace"):
            if not all(source.HasField("conversation") for source in sources):
                raise TracewatchError("Analytics could not read it as a conversation")
            conversations = {source.trace_id: source.conversation for source in sources}
            batch.conversations.update(conversations)
            if missing := [
                trace_id for trace_id in conversations if trace_id not in batch.features
            ]:
                extracted = extract_features(self._encoder, [conversations[id_] for id_ in missing])
                batch.features.update(zip(missing, extracted, strict=True))

    async def _write(
        self, agent: Agent, sources: Sequence[TraceDocument], extracted: dict[str, Features]
    ) -> None:
        rows = [
            {
                "agent_key": agent.key,
                "trace_id": source.trace_id,
                "position": source.position,
                "expires_at": from_timestamp(source.expires_at),
                "edition": self.edition,
                "data": extracted[source.trace_id].to_bytes(),
            }
            for source in sorted(sources, key=lambda source: source.trace_id)
            if source.trace_id in extracted
        ]
        if not rows:
            return
        async with self._database.write() as connection:
            if await is_watched(connection, agent):
                await connection.execute(overwrite_features(connection), rows)


async def decode_features(stored: dict[str, bytes]) -> dict[str, Features]:
    if not stored:
        return {}
    return await asyncio.to_thread(
        lambda: {trace_id: Features.from_bytes(data) for trace_id, data in stored.items()}
    )
