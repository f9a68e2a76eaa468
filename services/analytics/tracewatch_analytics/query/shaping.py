"""Step 5: the engine's columns become rows by alias, and those a response."""

from collections.abc import Iterable, Sequence
from typing import Any

from tracewatch.analytics.v1 import query_pb2 as pb
from tracewatch_analytics.query.buckets import BUCKETS
from tracewatch_analytics.query.costs import generation_cost, steady, trace_cost
from tracewatch_analytics.query.language import Group, Join, Measure
from tracewatch_analytics.query.planning import Aggregate, FirstCalls, Plan

# By alias. A cost measure's value is a `TraceCost` or a `GenerationCost`.
Row = dict[str, Any]


def shape(plan: Plan, columns: Row) -> Row:
    groups = {group.alias: _named(group, columns[group.alias]) for group in plan.groups}
    return groups | {alias: _measured(plan, alias, columns) for alias in plan.aggregates}


def shape_nothing(plan: Plan) -> Row:
    """The measures of a group that has no rows."""
    columns = {alias: 0 if _adds_up(each) else None for alias, each in plan.aggregates.items()}
    return {alias: _measured(plan, alias, columns) for alias in columns}


def _adds_up(aggregate: Aggregate) -> bool:
    if isinstance(aggregate, Measure):
        return aggregate.aggregation in ("count", "uniqExact", "sum")
    return isinstance(aggregate, FirstCalls)


def _named(group: Group, value: Any) -> Any:
    return BUCKETS[group.by].label(value) if isinstance(group.by, str) else value


def _measured(plan: Plan, alias: str, columns: Row) -> Any:
    aggregate, value = plan.aggregates[alias], columns[alias]
    match aggregate.aggregation if isinstance(aggregate, Measure) else None:
        case "generation_cost":
            return generation_cost(steady(value), columns)
        case "trace_cost" if plan.late_prices:
            return trace_cost(steady(value), columns, plan.late_prices)
        case "sum" | "avg":
            return steady(value)
    return value


def attach_joined(rows: Iterable[Row], join: Join, joined: Iterable[Row]) -> list[Row]:
    by_key = {row[join.on.name]: row for row in joined}
    no_match = dict.fromkeys(measure.alias for measure in join.measures)
    return [by_key.get(row[join.on.name], no_match) | row for row in rows]


def to_response(
    request: pb.RunQueryRequest, rows: Sequence[Row], limit: int | None
) -> pb.RunQueryResponse:
    response = pb.RunQueryResponse(
        truncated=len(rows) == limit,
        window=pb.Window(start=request.start, end_exclusive=request.end_exclusive),
    )
    for row in rows:
        _fill(response.rows.add(), row)
    return response


def _fill(message: pb.Row, row: Row) -> None:
    cells = message.cells.by_alias
    for alias, value in row.items():
        match value:
            case pb.TraceCost():
                message.trace_cost.CopyFrom(value)
            case pb.GenerationCost():
                message.generation_cost.CopyFrom(value)
            case str():
                cells[alias].text = value
            case int() if value < 2**63:
                cells[alias].integer = value
            case None:
                cells.get_or_create(alias)
            case _:
                cells[alias].number = value
