"""Step 2: a `Query` becomes the plan of one SELECT, always confined to its project and window."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tracewatch_analytics.prices.late import LatePrices
from tracewatch_analytics.query.catalog import TRACE_ID, Event, Field
from tracewatch_analytics.query.language import (
    Filter,
    Group,
    Join,
    Measure,
    Order,
    Query,
    Scope,
    Value,
)

PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}
# The first and last second that an event can have.
FIRST_SECOND, LAST_SECOND = 1, 2**32 - 1
TRACE_NUMBER = Field("position", "integer", "Stands for the trace, and is cheaper than its id.")


@dataclass(frozen=True)
class Percentile:
    """Percentiles of the same values are found together, so that the values are held once."""

    field: Field
    filter: Filter | None
    levels: tuple[float, ...]
    level: float


@dataclass(frozen=True)
class FirstCalls:
    """Counts the distinct traces of a tool or model by their first call in the window."""


Aggregate = Measure | Percentile | FirstCalls


@dataclass(frozen=True)
class Plan:
    scope: Scope
    event: Event
    filters: Sequence[Filter]
    groups: Sequence[Group]
    # By alias.
    aggregates: Mapping[str, Aggregate]
    order: Sequence[Order]
    limit: int | None
    # For the cost measure, when there is one.
    late_prices: LatePrices | None = None


def plan(query: Query, late_prices: LatePrices | None = None) -> Plan:
    ordered = {order.alias for order in query.order}
    tie_breaks = [Order(group.alias) for group in query.groups if group.alias not in ordered]
    return Plan(
        storable(query.scope),
        query.event,
        query.filters,
        query.groups,
        {measure.alias: _choose_aggregate(query, measure) for measure in query.measures},
        [*query.order, *tie_breaks],
        query.limit,
        late_prices,
    )


def joined_query(scope: Scope, join: Join, keys: Collection[Value]) -> Query:
    """Joined measures take no part in ordering, so only the rows that were kept need them."""
    kept = Filter(join.on, "in", tuple(keys))
    group = Group(join.on.name, join.on)
    return Query(scope, join.event, join.measures, [group], [*join.filters, kept])


def storable(scope: Scope) -> Scope:
    """The part of the window in which an event can lie."""
    edges = scope.start, scope.end_exclusive
    start, end = (min(max(edge, FIRST_SECOND), LAST_SECOND) for edge in edges)
    return Scope(scope.project_id, start, end)


def _choose_aggregate(query: Query, measure: Measure) -> Aggregate:
    if measure.field and measure.aggregation in PERCENTILES:
        levels = {
            PERCENTILES[other.aggregation]
            for other in query.measures
            if other.aggregation in PERCENTILES
            and (other.field, other.filter) == (measure.field, measure.filter)
        }
        level = PERCENTILES[measure.aggregation]
        return Percentile(measure.field, measure.filter, tuple(sorted(levels)), level)
    if (measure.aggregation, measure.field) != ("uniqExact", TRACE_ID):
        return measure
    if measure.filter is None and _keeps_chains_whole(query):
        return FirstCalls()
    return Measure(measure.alias, "uniqExact", TRACE_NUMBER, measure.filter)


def _keeps_chains_whole(query: Query) -> bool:
    """True when each group holds all of a trace's calls of one tool or model, and no others."""
    chain = query.event.fields.get(query.event.chained_by or "")
    return (
        chain is not None
        and [group.by for group in query.groups] == [chain]
        and all(each.field == chain for each in query.filters)
    )


def all_time(project_id: str) -> Scope:
    return Scope(project_id, FIRST_SECOND, LAST_SECOND)
