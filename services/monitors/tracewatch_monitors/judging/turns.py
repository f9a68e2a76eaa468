"""Agents take turns, so that no backlog holds up another agent's monitors.

A turn is one page. For an agent that stays behind, it is a page for each replica of learning.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import groupby
from operator import attrgetter

from sqlalchemy import select

from tracewatch_common.background import FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, repeating
from tracewatch_common.errors import explained
from tracewatch_monitors.judging.feed import Agent, FeedWatcher, agent_of
from tracewatch_monitors.judging.lease import keeping_lease, take_lease
from tracewatch_monitors.judging.pages import JudgedPage, Page, judge_page, read_pages
from tracewatch_monitors.judging.recording import record_page, record_stall
from tracewatch_monitors.monitors.lookup import LIVE, monitors_of
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.store import AnyRow, Store
from tracewatch_monitors.tables import monitors

AGENTS_AT_ONCE = 3
# About half a second of judging, which is how long a new trace may wait behind a backlog.
MAX_PAGE_TRACES = 256
# Bounds the time for which one page holds the event loop and SQLite's write lock.
MAX_PAGE_RESULTS = 6_000
# Only work left by a replica that died is found by looking.
LOOK_EVERY_SECONDS = 20
# A replica of learning that has judged nothing for this long no longer counts.
REPLICA_MEMORY_SECONDS = 60

HAS_JUDGE = monitors.c.judge_version > 0


class Turns:
    def __init__(self, store: Store, peers: Peers, feed: FeedWatcher, replica: str) -> None:
        self._store = store
        self._peers = peers
        self._feed = feed
        self._replica = replica
        self._due: set[Agent] = set()
        self._working: dict[Agent, asyncio.Task[None]] = {}
        # Its waiters are served in order, which is what makes the turns fair.
        self._slots = asyncio.Semaphore(AGENTS_AT_ONCE)
        self._wanted = asyncio.Queue[Agent]()
        self._learning_heard_at: dict[str, float] = {}

    def request(self, agent: Agent) -> None:
        """Gives the agent another turn, even if it is having one now."""
        if agent not in self._due:
            self._due.add(agent)
            self._wanted.put_nowait(agent)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with (
                repeating("Following the feed", self._follow_feed),
                repeating("Looking for unfinished judging", self._find_unfinished),
                repeating("Handing out turns", self._start_work),
            ):
                yield
        finally:
            for task in self._working.values():
                task.cancel()
            await asyncio.gather(*self._working.values(), return_exceptions=True)

    async def _follow_feed(self) -> None:
        for agent in await self._feed.wait_for_entries():
            self.request(agent)

    async def _find_unfinished(self) -> None:
        unfinished = ~monitors.c.caught_up | monitors.c.stalled_since.is_not(None)
        async with self._store.read() as connection:
            found = await connection.execute(select(monitors).where(LIVE, HAS_JUDGE, unfinished))
        for monitor in found:
            self.request(agent_of(monitor))
        await asyncio.sleep(LOOK_EVERY_SECONDS)

    async def _start_work(self) -> None:
        # Started here and not in `request`, so that no task inherits a caller's identity.
        agent = await self._wanted.get()
        if agent in self._due and agent not in self._working:
            self._working[agent] = asyncio.create_task(self._work_through(agent))

    async def _work_through(self, agent: Agent) -> None:
        failures, pages = 0, 1
        while agent in self._due:
            try:
                async with self._slots:
                    self._due.discard(agent)
                    # A page that ran out of time may pass in smaller parts.
                    pause = await self._take_turn(agent, MAX_PAGE_TRACES >> failures, pages)
                failures = 0
            except Exception as error:
                await self._note_failure(agent, error)
                pause = min(FIRST_RETRY_SECONDS * 2**failures, LONGEST_RETRY_SECONDS)
                failures = min(failures + 1, MAX_PAGE_TRACES.bit_length())
            # A first page goes alone: it may make the judges learn again before the rest.
            pages = self._count_learning_replicas() if pause == 0 else 1
            if pause is not None:
                self._due.add(agent)
                await asyncio.sleep(pause)
        del self._working[agent]

    async def _take_turn(self, agent: Agent, most_traces: int, most_pages: int) -> float | None:
        """Judges the next pages for each position that the agent's monitors are at.

        Returns the seconds until its next turn, or None when it has nothing left to judge.
        """
        ready = await self._monitors_with_judges(agent)
        if not any(map(self._is_behind, ready)):
            return None
        if seconds := await take_lease(self._store, ready, self._replica):
            return seconds
        more, ahead = False, None
        by_position = attrgetter("position")
        for position, members in groupby(sorted(ready, key=by_position, reverse=True), by_position):
            group = list(members)
            if ahead is None and not any(map(self._is_behind, group)):
                ahead = position
                continue
            size = max(min(most_traces, MAX_PAGE_RESULTS // len(group)), 1)
            pages = await read_pages(self._peers, group[0], size, most_pages, stop_at=ahead)
            judging = self._judge_and_record(pages, group)
            judged = await keeping_lease(self._store, ready, self._replica, judging)
            if any(each.judge_version for each in judged.verdicts.values()):
                more, ahead = more or not judged.page.is_last, judged.page.next_position
        return 0 if more else None

    async def _judge_and_record(self, pages: Sequence[Page], group: Sequence[AnyRow]) -> JudgedPage:
        """Has them judged side by side, records them in order, and gives the last."""
        calls = [
            asyncio.create_task(judge_page(self._store, self._peers, page, group)) for page in pages
        ]
        try:
            for call in calls:
                judged = await call
                self._learning_heard_at[judged.learning_replica] = time.monotonic()
                async with self._store.write() as write:
                    await record_page(write, judged)
        finally:
            for call in calls:
                call.cancel()
            await asyncio.gather(*calls, return_exceptions=True)
        return judged

    def _count_learning_replicas(self) -> int:
        since = time.monotonic() - REPLICA_MEMORY_SECONDS
        self._learning_heard_at = {
            replica: heard_at
            for replica, heard_at in self._learning_heard_at.items()
            if heard_at > since
        }
        return max(len(self._learning_heard_at), 1)

    def _is_behind(self, monitor: AnyRow) -> bool:
        unfinished = not monitor.caught_up or monitor.stalled_since is not None
        return unfinished or self._feed.has_entries_for(monitor)

    async def _monitors_with_judges(self, agent: Agent) -> Sequence[AnyRow]:
        async with self._store.read() as connection:
            return (await connection.execute(monitors_of(*agent).where(HAS_JUDGE))).all()

    async def _note_failure(self, agent: Agent, error: Exception) -> None:
        cause = str(explained(error, "Judging"))
        # The database itself may be what is failing.
        with suppress(Exception):
            behind = filter(self._is_behind, await self._monitors_with_judges(agent))
            if untold := [monitor.key for monitor in behind if monitor.last_error != cause]:
                async with self._store.write() as write:
                    await record_stall(write, untold, cause)
