"""Step 3: a plan becomes SQL. Values are bound, and aliases never reach the text."""

from dataclasses import dataclass
from typing import Any, assert_never

from tracewatch_analytics.prices.late import CALLS_OF_A_TRACE, UNPRICED_GENERATION
from tracewatch_analytics.query import catalog
from tracewatch_analytics.query.buckets import BUCKETS
from tracewatch_analytics.query.catalog import Field
from tracewatch_analytics.query.costs import cost_columns
from tracewatch_analytics.query.language import Filter, Group, Measure
from tracewatch_analytics.query.planning import Aggregate, FirstCalls, Percentile, Plan
from tracewatch_analytics.storage import schema
from tracewatch_analytics.storage.parameters import Parameters

COMPARISONS = {"eq": "=", "neq": "!=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
FUNCTIONS = {
    "count": "count",
    "uniqExact": "uniqExact",
    "sum": "sum",
    "avg": "avgOrNull",
    "min": "minOrNull",
    "max": "maxOrNull",
}


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: dict[str, Any]
    # What each column of its result is.
    keys: tuple[str, ...]


def render(plan: Plan) -> Statement:
    bind = Parameters()
    columns = {group.alias: _group(group) for group in plan.groups}
    for alias, aggregate in plan.aggregates.items():
        if isinstance(aggregate, Measure) and aggregate.is_cost:
            assert plan.late_prices is not None
            columns |= cost_columns(aggregate, plan.late_prices, bind)
        else:
            columns[alias] = _aggregate(aggregate, bind)
    names = {key: f"c{index}" for index, key in enumerate(columns)}
    clauses = [
        "SELECT " + ", ".join(f"{columns[key]} AS {names[key]}" for key in columns),
        f"FROM {_source(plan)} WHERE {_conditions(plan, bind)}",
    ]
    if plan.groups:
        clauses.append("GROUP BY " + ", ".join(names[group.alias] for group in plan.groups))
        keys = (f"{names[key.alias]} {'DESC' if key.descending else 'ASC'}" for key in plan.order)
        clauses.append("ORDER BY " + ", ".join(keys))
    if plan.limit is not None:
        clauses.append(f"LIMIT {plan.limit}")
    return Statement("\n".join(clauses), bind.values, tuple(columns))


def render_survey(plan: Plan, limit: int) -> Statement:
    """Finds the models whose calls among the plan's rows have no stored cost, most called first."""
    bind = Parameters()
    where = _conditions(plan, bind)
    if plan.event is catalog.TRACES:
        calls = f"""(
            SELECT {CALLS_OF_A_TRACE}.model AS models, {CALLS_OF_A_TRACE}.provider AS providers,
                {CALLS_OF_A_TRACE}.service_tier AS tiers
            FROM {_source(plan)} WHERE {where} AND notEmpty({CALLS_OF_A_TRACE})
        ) ARRAY JOIN models AS model, providers AS provider, tiers AS service_tier"""
    else:
        calls = f"{_source(plan)} WHERE {where} AND {UNPRICED_GENERATION}"
    sql = f"""SELECT model, provider, service_tier, count() AS calls FROM {calls}
        GROUP BY model, provider, service_tier
        ORDER BY calls DESC, model, provider, service_tier LIMIT {limit}"""
    return Statement(sql, bind.values, ("model", "provider", "service_tier", "calls"))


def _source(plan: Plan) -> str:
    table = plan.event.table
    return f"{table.name} FINAL" if table is schema.ISSUE_EVENTS else table.name


def _conditions(plan: Plan, bind: Parameters) -> str:
    conditions = [
        f"project_id = {bind(plan.scope.project_id, 'String')}",
        f"timestamp >= toDateTime({bind(plan.scope.start, 'UInt32', name='start')})",
        f"timestamp < toDateTime({bind(plan.scope.end_exclusive, 'UInt32')})",
    ]
    if plan.event.table is schema.ISSUE_EVENTS:
        conditions.append(f"event = {bind(plan.event.name, 'String')}")
    return " AND ".join([*conditions, *(_filter(each, bind) for each in plan.filters)])


def _field(field: Field) -> str:
    return f"({field.expression})" if field.expression else field.name


def _group(group: Group) -> str:
    return BUCKETS[group.by].sql if isinstance(group.by, str) else _field(group.by)


def _filter(given: Filter, bind: Parameters) -> str:
    field, is_numeric = _field(given.field), given.field.is_numeric
    if given.operator == "is_null":
        return f"isNull({field})"
    if given.operator == "is_not_null":
        return f"isNotNull({field})"
    if given.operator != "in":
        value = bind(given.values[0], "Float64" if is_numeric else "String")
        return f"{field} {COMPARISONS[given.operator]} {value}"
    if is_numeric:
        return f"toFloat64({field}) IN {bind(list(given.values), 'Array(Float64)')}"
    return f"{field} IN {bind(list(given.values), 'Array(String)')}"


def _aggregate(aggregate: Aggregate, bind: Parameters) -> str:
    match aggregate:
        case FirstCalls():
            return "countIf(previous_call_at < toDateTime({start:UInt32}))"
        case Percentile(field, only, levels, level):
            all_levels = _call("quantilesExactInclusive", field, only, bind, levels)
            # Of no values it gives NaN.
            return f"ifNotFinite({all_levels}[{levels.index(level) + 1}], NULL)"
        case Measure(_, aggregation, field, only):
            call = _call(FUNCTIONS[aggregation], field, only, bind)
            return f"ifNull({call}, 0)" if aggregation == "sum" else call
    assert_never(aggregate)


def _call(
    function: str,
    field: Field | None,
    only: Filter | None,
    bind: Parameters,
    levels: tuple[float, ...] = (),
) -> str:
    arguments = [_field(field)] if field else []
    if only is not None:
        function += "If"
        arguments.append(f"ifNull({_filter(only, bind)}, 0)")
    if levels:
        function += f"({', '.join(map(str, levels))})"
    return f"{function}({', '.join(arguments)})"
