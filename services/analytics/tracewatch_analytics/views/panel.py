"""What the views share: one request's window and steps, and short ways to ask about them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tracewatch.analytics.v1.cost_pb2 import (
    ATTRIBUTION_COVERAGE_ALL,
    ATTRIBUTION_COVERAGE_NONE,
    AttributionCoverage,
    Cost,
)
from tracewatch.analytics.v1.query_pb2 import GenerationCost
from tracewatch_analytics.query.buckets import BUCKETS
from tracewatch_analytics.query.catalog import TRACES, Event
from tracewatch_analytics.query.language import Filter, Group, Measure, Order, Query, Scope
from tracewatch_analytics.query.running import Engine
from tracewatch_analytics.query.shaping import Row
from tracewatch_common.errors import InvalidInput

# These bound a view's memory, whatever names or windows it is sent.
MAX_STEPS = 3660
MAX_NAMES = 5000
MAX_CELLS = 50_000


def measure(event: Event, alias: str, aggregation: str, field: str) -> Measure:
    return Measure(alias, aggregation, event.fields[field])


def total(event: Event, field: str) -> Measure:
    return measure(event, field, "sum", field)


def group(event: Event, field: str) -> Group:
    return Group(field, event.fields[field])


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def usd(cost: Cost | GenerationCost) -> float | None:
    return cost.estimated_cost_usd if cost.HasField("estimated_cost_usd") else None


def coverage_of(costs: Iterable[Cost], by_model: Iterable[Row]) -> AttributionCoverage.ValueType:
    """Calls are dated by their own start, so at a window's edge they may not add up to traces."""
    whole = sum(cost.estimated_cost_usd for cost in costs)
    parts = sum(row["cost"].estimated_cost_usd for row in by_model)
    return ATTRIBUTION_COVERAGE_ALL if math.isclose(whole, parts) else ATTRIBUTION_COVERAGE_NONE


def _count_roots(alias: str, operator: str, status: str) -> Measure:
    return Measure(
        alias, "count", filter=Filter(TRACES.fields["root_status_code"], operator, (status,))
    )


COUNT_TRACES = Measure("traces", "count")
FAILED_RUNS = _count_roots("failed_runs", "eq", "ERROR")
ROOT_STATUS_KNOWN = _count_roots("root_status_known", "neq", "")
LATENCY = [measure(TRACES, name, name, "root_duration_ms") for name in ("p50", "p95")]
TRACE_COST = Measure("cost", "trace_cost")
GENERATION_COST = Measure("cost", "generation_cost")


@dataclass(frozen=True)
class Panel:
    engine: Engine
    scope: Scope
    # The name of a time bucket.
    step: str
    deadline: float

    def dates(self) -> list[str]:
        """Every step of the window."""
        if self.scope.start < 0:
            raise InvalidInput("A series cannot start before 1970")
        bucket = BUCKETS[self.step]
        numbers = bucket.numbers(self.scope.start, self.scope.end_exclusive)
        if len(numbers) > MAX_STEPS:
            raise InvalidInput(
                f"Window exceeds {MAX_STEPS} {self.step}s; use a coarser granularity"
            )
        return [bucket.label(number) for number in numbers]

    async def totals(self, event: Event, measures: Sequence[Measure]) -> Row:
        [row] = await self.engine.run(Query(self.scope, event, measures), self.deadline)
        return row

    async def ranking(
        self,
        event: Event,
        field: str,
        measures: Sequence[Measure],
        limit: int = MAX_NAMES,
    ) -> tuple[list[Row], bool]:
        """A row for each value of `field`, greatest first measure first, and whether any is cut."""
        order = [Order(measures[0].alias, descending=True)]
        query = Query(self.scope, event, measures, [group(event, field)], (), order, limit + 1)
        rows = await self.engine.run(query, self.deadline)
        return rows[:limit], len(rows) > limit

    async def series(self, event: Event, measures: Sequence[Measure]) -> list[Row]:
        """A row for each step, with its `date`. An empty step has the measures of no rows."""
        dates = self.dates()
        by_step = Query(self.scope, event, measures, [Group("date", self.step)])
        found = {row["date"]: row for row in await self.engine.run(by_step, self.deadline)}
        nothing = await self.engine.measure_nothing(by_step)
        return [found.get(date) or nothing | {"date": date} for date in dates]

    async def cells(self, event: Event, field: str, measures: Sequence[Measure]) -> "Cells":
        """A row for each step and value of `field`. If they are too many, the least are cut."""
        dates = self.dates()
        groups = [Group("date", self.step), group(event, field)]
        order = [Order(measures[0].alias, descending=True)]
        query = Query(self.scope, event, measures, groups, (), order, MAX_CELLS + 1)
        rows = await self.engine.run(query, self.deadline)
        return Cells(dates, field, rows[:MAX_CELLS], len(rows) > MAX_CELLS)


@dataclass(frozen=True)
class Cells:
    dates: Sequence[str]
    field: str
    rows: Sequence[Row]
    truncated: bool

    def by_date(self, value_of: Callable[[Row], Any]) -> Iterable[Row]:
        """`date` and `values` for each step, leaving out the values that are None."""
        values: dict[str, Row] = defaultdict(dict)
        for row in self.rows:
            if (value := value_of(row)) is not None:
                values[row["date"]][row[self.field]] = value
        return ({"date": date, "values": values[date]} for date in self.dates)
