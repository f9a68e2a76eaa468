"""Step 4: statements run in the engine, which stops them at the limits of time and memory."""

import asyncio
import time
from collections.abc import Sequence

from pydantic import Field

from tracewatch_analytics.prices.late import LatePrices
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.query.costs import trace_cost
from tracewatch_analytics.query.language import Query
from tracewatch_analytics.query.planning import joined_query, plan
from tracewatch_analytics.query.rendering import Statement, render, render_survey
from tracewatch_analytics.query.shaping import Row, attach_joined, shape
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
        planned = plan(
            query, await self.late_prices(query, deadline) if query.cost_measure else None
        )
        rows = [shape(planned, row) for row in await self.fetch(render(planned), deadline)]
        if query.join is None or not rows:
            return rows
        keys = {row[query.join.on.name] for row in rows} - {None}
        joined = await self.run(joined_query(query.scope, query.join, keys), deadline)
        return attach_joined(rows, query.join, joined)

    async def measure_nothing(self, query: Query) -> Row:
        """What the query's measures are for no rows."""
        row: Row = {}
        for measure in query.measures:
            if measure.aggregation == "trace_cost":
                row[measure.alias] = trace_cost(
                    None, {}, LatePrices.look_up(await self._prices.book(), ())
                )
            else:
                row[measure.alias] = (
                    0 if measure.aggregation in ("count", "uniqExact", "sum") else None
                )
        return row

    async def late_prices(self, query: Query, deadline: float) -> LatePrices:
        survey = render_survey(plan(query), MAX_MODELS_SURVEYED)
        names = [(row["model"], row["provider"]) for row in await self.fetch(survey, deadline)]
        return await asyncio.to_thread(LatePrices.look_up, await self._prices.book(), names)

    async def fetch(self, statement: Statement, deadline: float) -> Sequence[Row]:
        async with self._turns:
            seconds_left = deadline - time.monotonic()
            if seconds_left < 0.001:
                raise TimedOut("The query ran past its time limit; narrow its window or its groups")
            limits = {
                "max_execution_time": round(seconds_left, 3),
                "max_memory_usage": self._limits.query_memory_mb * 2**20,
            }
            rows = await self._clickhouse.query(statement.sql, statement.parameters, limits)
        return [dict(zip(statement.keys, row, strict=True)) for row in rows]
