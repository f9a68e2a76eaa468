"""A query that is known to be valid. Requests become one, and views build their own."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracewatch_analytics.query.catalog import COST_AGGREGATIONS, Event, Field

Value = str | float


@dataclass(frozen=True)
class Scope:
    """Whose events, and from when, in seconds since 1970."""

    project_id: str
    start: int
    end_exclusive: int


@dataclass(frozen=True)
class Filter:
    field: Field
    operator: str
    # One for a comparison, any number for `in`, and none for a test of null.
    values: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Measure:
    alias: str
    aggregation: str
    field: Field | None = None
    filter: Filter | None = None

    @property
    def is_cost(self) -> bool:
        return self.aggregation in COST_AGGREGATIONS


@dataclass(frozen=True)
class Group:
    alias: str
    # A field, or the name of a time bucket.
    by: Field | str


@dataclass(frozen=True)
class Order:
    alias: str
    descending: bool = False


@dataclass(frozen=True)
class Join:
    event: Event
    # The joined event's field. The query has a group of the same name.
    on: Field
    measures: Sequence[Measure]
    filters: Sequence[Filter] = ()


@dataclass(frozen=True)
class Query:
    scope: Scope
    event: Event
    measures: Sequence[Measure]
    groups: Sequence[Group] = ()
    filters: Sequence[Filter] = ()
    order: Sequence[Order] = ()
    limit: int | None = None
    join: Join | None = None

    @property
    def cost_measure(self) -> Measure | None:
        return next((measure for measure in self.measures if measure.is_cost), None)
