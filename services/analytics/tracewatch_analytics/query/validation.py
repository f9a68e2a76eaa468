"""Step 1: a request becomes a `Query`, or is refused with the reason."""

import math
import re
from collections.abc import Sequence, Sized

from google.protobuf.timestamp_pb2 import Timestamp

from tracewatch.analytics.v1 import query_pb2 as pb
from tracewatch_analytics.query import catalog
from tracewatch_analytics.query.buckets import DAY
from tracewatch_analytics.query.catalog import Event, Field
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
from tracewatch_common.errors import InvalidInput
from tracewatch_common.protos import enum_words

AGGREGATIONS = enum_words(pb.Aggregation.DESCRIPTOR)
OPERATORS = enum_words(pb.Operator.DESCRIPTOR)
BUCKET_NAMES = enum_words(pb.Bucket.DESCRIPTOR)

ALIAS = re.compile(r"[a-z][a-z0-9_]{0,40}")
# A cost measure puts these keys in each row, in place of its alias.
COST_KEYS = {
    "trace_cost": {*pb.TraceCost().cost.DESCRIPTOR.fields_by_name, "attribution"},
    "generation_cost": set(pb.GenerationCost.DESCRIPTOR.fields_by_name),
}
# Beyond this a JSON number may already have lost digits.
LARGEST_EXACT_NUMBER = 2**53


def validate(request: pb.RunQueryRequest) -> Query:
    event = _find_event(request.event)
    scope = validate_window(request.project_id, request.start, request.end_exclusive)
    if scope.end_exclusive - scope.start > catalog.MAX_WINDOW_DAYS * DAY:
        raise InvalidInput(f"Window exceeds {catalog.MAX_WINDOW_DAYS} days")
    _require_at_most(catalog.MAX_GROUP_BY, request.group_by, "group_by")
    groups = [_read_group(event, group) for group in request.group_by]
    measures = _read_measures(event, request.measures)
    join = _read_join(event, request.join, groups) if request.HasField("join") else None
    named: list[Group | Measure] = [*groups, *measures, *(join.measures if join else ())]
    _require_unique_aliases(named)
    for cost in (measure for measure in measures if measure.is_cost):
        _require_room_for_cost(cost, named)
    return Query(
        scope,
        event,
        measures,
        groups,
        filters=_read_filters(event, request.filters),
        order=_read_order(request.order_by, [*groups, *measures]),
        limit=_read_limit(request),
        join=join,
    )


def validate_window(project_id: str, start: Timestamp, end_exclusive: Timestamp) -> Scope:
    if start.nanos or end_exclusive.nanos:
        raise InvalidInput("start and endExclusive must be second-aligned UTC")
    if start.seconds >= end_exclusive.seconds:
        raise InvalidInput("start must be before endExclusive")
    return Scope(project_id, start.seconds, end_exclusive.seconds)


def _find_event(name: str) -> Event:
    if name not in catalog.EVENTS:
        raise InvalidInput(f"Unknown event: {name}")
    return catalog.EVENTS[name]


def _find_field(event: Event, name: str) -> Field:
    if name not in event.fields:
        raise InvalidInput(f"Unknown field: {name}")
    return event.fields[name]


def _require_at_most(limit: int, entries: Sized, key: str) -> None:
    if len(entries) > limit:
        raise InvalidInput(f"{key} accepts at most {limit} entries")


def _read_alias(alias: str) -> str:
    if not ALIAS.fullmatch(alias):
        raise InvalidInput(f"Invalid alias: {alias}")
    return alias


def _read_group(event: Event, group: pb.Group) -> Group:
    by: Field | str
    if group.HasField("field"):
        by, default = _find_field(event, group.field), group.field
    elif group.bucket:
        by, default = BUCKET_NAMES[group.bucket], "bucket"
    else:
        raise InvalidInput("A group requires a bucket or a field")
    return Group(_read_alias(group.alias) if group.HasField("alias") else default, by)


def _read_measures(event: Event, measures: Sequence[pb.Measure]) -> list[Measure]:
    _require_at_most(catalog.MAX_MEASURES, measures, "measures")
    if sum(AGGREGATIONS[measure.agg] in catalog.COST_AGGREGATIONS for measure in measures) > 1:
        raise InvalidInput("Only one cost measure is allowed")
    return [_read_measure(event, measure) for measure in measures]


def _read_measure(event: Event, measure: pb.Measure) -> Measure:
    if not measure.HasField("alias"):
        raise InvalidInput('A measure requires an alias in "as"')
    alias, aggregation = _read_alias(measure.alias), AGGREGATIONS[measure.agg]
    if aggregation in catalog.COST_AGGREGATIONS:
        if aggregation != event.cost_measure:
            raise InvalidInput(f"{aggregation} is not valid on {event.name}")
        if measure.HasField("filter"):
            raise InvalidInput(f"{aggregation} does not take a filter")
    only = _read_filter(event, measure.filter) if measure.HasField("filter") else None
    return Measure(alias, aggregation, _read_measured_field(event, measure, aggregation), only)


def _read_measured_field(event: Event, measure: pb.Measure, aggregation: str) -> Field | None:
    if aggregation in ("count", *catalog.COST_AGGREGATIONS):
        if measure.HasField("field"):
            raise InvalidInput(f"{aggregation} does not take a field")
        return None
    if not measure.HasField("field"):
        raise InvalidInput(f"{aggregation} requires a field")
    field = _find_field(event, measure.field)
    if aggregation not in ("uniqExact", *field.aggregations):
        raise InvalidInput(f"{aggregation} is not valid for {field.name}")
    return field


def _read_filters(event: Event, filters: Sequence[pb.Filter]) -> list[Filter]:
    _require_at_most(catalog.MAX_FILTERS, filters, "filters")
    return [_read_filter(event, each) for each in filters]


def _read_filter(event: Event, given: pb.Filter) -> Filter:
    field, operator = _find_field(event, given.field), OPERATORS[given.op]
    kind = given.value.WhichOneof("kind")
    if operator in ("is_null", "is_not_null"):
        if kind is not None:
            raise InvalidInput(f"{operator} filters take no value")
        return Filter(field, operator)
    if operator != "in":
        if kind in (None, "list"):
            raise InvalidInput(f"{operator} filters require one string or number")
        return Filter(field, operator, (_read_value(field, given.value),))
    values = given.value.list.values
    if not values:
        raise InvalidInput("in filters require a non-empty array")
    if len(values) > catalog.MAX_IN_VALUES:
        raise InvalidInput(f"in filters accept at most {catalog.MAX_IN_VALUES} values")
    return Filter(field, operator, tuple(_read_value(field, value) for value in values))


def _read_value(field: Field, value: pb.FilterValue | pb.Literal) -> Value:
    """In the field's own type: 42 finds the user "42", and "500" compares as a number."""
    is_text = value.HasField("text")
    if not field.is_numeric:
        if is_text:
            return value.text
        if not (value.HasField("number") and abs(value.number) < LARGEST_EXACT_NUMBER):
            raise InvalidInput(f"Filters on {field.name} require a string")
        return str(value.number).removesuffix(".0")
    try:
        number = value.number if value.HasField("number") else float(value.text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InvalidInput(f"Filters on {field.name} require a number")
    return number


def _read_join(primary: Event, join: pb.Join, groups: Sequence[Group]) -> Join:
    event = _find_event(join.event)
    if event is primary:
        raise InvalidInput("Join must use a different event")
    primary_key, key = _find_field(primary, join.on), _find_field(event, join.on)
    if any(AGGREGATIONS[measure.agg] in catalog.COST_AGGREGATIONS for measure in join.measures):
        raise InvalidInput("Joined measures cannot be cost measures")
    measures, filters = _read_measures(event, join.measures), _read_filters(event, join.filters)
    if Group(join.on, primary_key) not in groups:
        raise InvalidInput(f"Join requires grouping by {join.on} under its default alias")
    return Join(event, key, measures, filters)


def _require_unique_aliases(named: Sequence[Group | Measure]) -> None:
    seen = set()
    for each in named:
        if each.alias in seen:
            raise InvalidInput(f"Duplicate alias: {each.alias}")
        seen.add(each.alias)


def _require_room_for_cost(cost: Measure, named: Sequence[Group | Measure]) -> None:
    by_model = Group("model", catalog.GENERATIONS.fields["model"])
    if cost.aggregation == "generation_cost" and by_model not in named:
        raise InvalidInput("generation_cost requires grouping by model")
    # This one has the same value as the cost's key of that name.
    same_total = Measure("total_tokens", "sum", catalog.TRACES.fields["total_tokens"])
    for each in named:
        if each.alias in COST_KEYS[cost.aggregation] and each not in (cost, same_total):
            raise InvalidInput(f"Duplicate alias: {each.alias}")


def _read_order(entries: Sequence[pb.Order], named: Sequence[Group | Measure]) -> list[Order]:
    _require_at_most(catalog.MAX_ORDER_BY, entries, "order_by")
    aliases = {each.alias for each in named}
    for entry in entries:
        if entry.measure not in aliases:
            raise InvalidInput(f"Unknown order field: {entry.measure}")
    return [Order(entry.measure, entry.direction == pb.DIRECTION_DESC) for entry in entries]


def _read_limit(request: pb.RunQueryRequest) -> int:
    if not request.HasField("limit"):
        return catalog.MAX_ROWS
    if not 1 <= request.limit <= catalog.MAX_ROWS:
        raise InvalidInput(f"limit must be from 1 to {catalog.MAX_ROWS}")
    return request.limit
