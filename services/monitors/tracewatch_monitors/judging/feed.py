"""Knows where each agent's feed ends, and from that how far behind a monitor is."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from tracewatch.monitors.v1.monitors_pb2 import Lag
from tracewatch.traces.v1.feed_pb2 import ReadFeedRequest, ReadFeedResponse, WaitForFeedRequest
from tracewatch_common.clock import from_timestamp
from tracewatch_common.errors import TracewatchError
from tracewatch_monitors.peers import BRIEF_DEADLINE_SECONDS, LONG_POLL_SECONDS, Peers
from tracewatch_monitors.store import AnyRow


class Agent(NamedTuple):
    project_id: str
    name: str


def agent_of(monitor: AnyRow) -> Agent:
    return Agent(monitor.project_id, monitor.agent_name)


class FeedWatcher:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._heads: dict[Agent, int] = {}
        self._head = 0
        self._in_touch = False

    async def wait_for_entries(self) -> list[Agent]:
        """The agents whose feeds have moved. The first call names every agent."""
        request = WaitForFeedRequest(
            after_position=self._head, wait_seconds=LONG_POLL_SECONDS if self._in_touch else 0
        )
        try:
            news = await self._peers.feed.WaitForFeed(request)
        except TracewatchError:
            self._in_touch = False
            raise
        moved = {Agent(head.project_id, head.agent_name): head.position for head in news.agents}
        self._heads.update(moved)
        self._head, self._in_touch = news.head_position, True
        return list(moved)

    def has_entries_for(self, monitor: AnyRow) -> bool:
        return bool(monitor.position < self._heads.get(agent_of(monitor), 0))

    async def lags(self, monitors: Sequence[AnyRow], now: datetime) -> list[Lag | None]:
        """Asks analytics only about the monitors that may be behind. None if it does not answer."""
        places = [(agent_of(monitor), monitor.position) for monitor in monitors]
        doubtful = {
            place
            for place, monitor in zip(places, monitors, strict=True)
            if not self._in_touch or self.has_entries_for(monitor)
        }
        answers = await asyncio.gather(*(self._peek(*place) for place in doubtful))
        waiting = dict(zip(doubtful, answers, strict=True))
        return [
            _lag(waiting.get(place, ReadFeedResponse()), monitor, now)
            for place, monitor in zip(places, monitors, strict=True)
        ]

    async def _peek(self, agent: Agent, position: int) -> ReadFeedResponse | None:
        request = ReadFeedRequest(
            project_id=agent.project_id, agent_name=agent.name, after_position=position, limit=1
        )
        try:
            return await self._peers.feed.ReadFeed(request, timeout=BRIEF_DEADLINE_SECONDS)
        except TracewatchError:
            return None


def _lag(waiting: ReadFeedResponse | None, monitor: AnyRow, now: datetime) -> Lag | None:
    if waiting is None:
        return None
    if not waiting.entries:
        return Lag()
    since = max(from_timestamp(waiting.entries[0].received_at), monitor.created_at)
    return Lag(traces=1 + waiting.remaining, seconds=max((now - since).total_seconds(), 0))
