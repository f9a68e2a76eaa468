"""Step 4: statements run in the engine, which stops them at the limits of time and memory."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from tracewatch_analytics.prices.late import LatePrices, Names
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.query.language import Query
from tracewatch_analytics.query.planning import Plan, joined_query, plan
from tracewatch_analytics.query.rendering import Statement, render, render_survey
from tracewatch_analytics.query.shaping import Row, attach_joined, shape, shape_nothing
from tracewatch_analytics.storage.clickhouse import THREADS_PER_LANE, ClickHouse
from tracewatch_common.errors import TimedOut
from tracewatch_common.settings import EnvironmentSettings

# Looking a name up takes up to a millisecond. Rarer ones count as unpriced until a backfill.
MAX_MODELS_SURVEYED = 1000


class QuerySettings(EnvironmentSettings):
    query_timeout_seconds: float = Field(15, gt=0)
    query_memory_mb: int = Field(1024, ge=1)


class Engine:
    def __init__(self, clickhouse: ClickHouse, prices: PriceStore, limits: QuerySettings) -> None:
        self._clickhouse = clickhouse
        self._prices = prices
        self._limits = limits
        # Waiting here rather than for a thread lets the wait count towards the time limit.
        self._turns = asyncio.Semaphore(THREADS_PER_LANE)

    def deadline(self) -> float:
        """For all the statements of one request."""
        return time.monotonic() + self._limits.query_timeout_seconds

    async def run(self, query: Query, deadline: float) -> list[Row]:
        planned = await self._plan(query, await self._survey(query, deadline))
        found = await self.fetch(render(planned), deadline)
        rows = await asyncio.to_thread(lambda: [shape(planned, columns) for columns in found])
        if query.join is None or not rows:
            return rows
        keys = {row[query.join.on.name] for row in rows} - {None}
        joined = await self.run(joined_query(query.scope, query.join, keys), deadline)
        return attach_joined(rows, query.join, joined)

    async def measure_nothing(self, query: Query) -> Row:
        """What the query's measures are for no rows."""
        return shape_nothing(await self._plan(query, unpriced=()))

    async def fetch(self, statement: Statement, deadline: float) -> list[Row]:
        """Fails at the deadline, though the engine can take seconds more to clear a large query."""
        try:
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._turns.acquire()
                limits = {
                    # To the engine, 0 is no limit.
                    "max_execution_time": max(round(deadline - time.monotonic(), 3), 0.001),
                    "max_memory_usage": self._limits.query_memory_mb * 2**20,
                }
                running = asyncio.create_task(
                    self._clickhouse.query(statement.sql, statement.parameters, limits)
                )
                running.add_done_callback(self._end_turn)
                await asyncio.wait([running])
        except TimeoutError:
            raise TimedOut(
                "The query ran past its time limit; narrow its window or its groups"
            ) from None
        return [dict(zip(statement.keys, row, strict=True)) for row in running.result()]

    def _end_turn(self, running: asyncio.Task[Any]) -> None:
        self._turns.release()
        if not running.cancelled():
            running.exception()  # Nobody may be waiting for it any more.

    async def _survey(self, query: Query, deadline: float) -> list[Names]:
        """The names of the calls that a cost measure would have to price now."""
        if query.cost_measure is None:
            return []
        found = await self.fetch(render_survey(plan(query), MAX_MODELS_SURVEYED), deadline)
        return [(row["model"], row["provider"], row["service_tier"]) for row in found]

    async def _plan(self, query: Query, unpriced: Sequence[Names]) -> Plan:
        if query.cost_measure is None:
            return plan(query)
        book = await self._prices.book()
        return plan(query, await asyncio.to_thread(LatePrices.look_up, book, unpriced))
