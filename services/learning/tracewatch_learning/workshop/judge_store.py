"""Each monitor's newest judge: publishing it, loading it, and noticing when it is out of date."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_learning.judging import Judge
from tracewatch_learning.registry import Agent, announce, change_monitor, due_by
from tracewatch_learning.tables import Row, judges, monitors
from tracewatch_learning.workshop.messages import can_only_suspect

CACHED_JUDGES = 500


@dataclass(frozen=True, slots=True)
class Learned:
    judge: Judge
    rubric: dict[str, object] | None
    relearn_at_traces: int | None
    tools_seen: list[str] | None
    relearn_requests: int


@dataclass(frozen=True, slots=True)
class Published:
    monitor_id: str
    version: int
    judge: Judge


class JudgeStore:
    def __init__(self, database: Database, clock: Clock, features_format: str) -> None:
        self._database = database
        self._clock = clock
        self._edition = f"{features_format}.{Judge.VERSION}"
        self._cache: dict[str, Published] = {}

    async def publish(self, connection: AsyncConnection, monitor: Row, learned: Learned) -> None:
        version = monitor.judge_version + 1
        await connection.execute(
            update(judges)
            .filter_by(monitor_id=monitor.id, version=monitor.judge_version)
            .values(data=None)
        )
        await connection.execute(
            insert(judges).values(
                monitor_id=monitor.id,
                version=version,
                published_at=self._clock(),
                edition=self._edition,
                relearn_requests=learned.relearn_requests,
                can_only_suspect=can_only_suspect(learned.judge),
                advice=learned.judge.advice,
                data=learned.judge.to_bytes(),
            )
        )
        await announce(
            connection,
            monitor.id,
            judge_version=version,
            rubric=learned.rubric or monitor.rubric,
            error=None,
            relearn_at_traces=learned.relearn_at_traces,
            tools_seen=learned.tools_seen,
        )

    async def is_current(self, monitor: Row) -> bool:
        current = select(judges.c.version).filter_by(
            monitor_id=monitor.id, edition=self._edition, relearn_requests=monitor.relearn_requests
        )
        async with self._database.read() as connection:
            newest = current.where(judges.c.version >= monitor.judge_version)
            return await connection.scalar(newest) is not None

    async def find_monitors(self, agent: Agent, monitor_ids: Sequence[str]) -> list[Row]:
        """The agent's monitors among those named."""
        columns = monitors.c["id", "judge_version", "error", "relearn_at_traces", "tools_seen"]
        query = select(*columns).where(
            monitors.c.id.in_(monitor_ids), monitors.c.agent_key == agent.key
        )
        async with self._database.read() as connection:
            return list(await connection.execute(query))

    async def load(self, found: Sequence[Row]) -> list[Published]:
        """The monitors' judges. One of another edition is left out, and learned again."""
        loaded = {
            monitor.id: cached
            for monitor in found
            if (cached := self._cache.pop(monitor.id, None))
            and cached.version == monitor.judge_version
        }
        if missing := [m.id for m in found if m.judge_version and m.id not in loaded]:
            loaded |= await self._read(missing)
        self._cache |= loaded
        for least_recent in list(self._cache)[:-CACHED_JUDGES]:
            del self._cache[least_recent]
        return list(loaded.values())

    async def _read(self, monitor_ids: Sequence[str]) -> dict[str, Published]:
        newest = select(judges).where(
            judges.c.monitor_id.in_(monitor_ids), judges.c.data.is_not(None)
        )
        async with self._database.read() as connection:
            rows = (await connection.execute(newest)).all()
        for stale in (row for row in rows if row.edition != self._edition):
            async with self._database.write() as connection:
                await change_monitor(connection, stale.monitor_id, due_at=due_by(self._clock()))
        return {
            row.monitor_id: Published(
                row.monitor_id,
                row.version,
                await asyncio.to_thread(Judge.from_bytes, row.data),
            )
            for row in rows
            if row.edition == self._edition
        }
