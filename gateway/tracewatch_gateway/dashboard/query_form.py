"""Turns the query builder's form into a query. Whether that is valid, the service decides.

A choice is `AGG:FIELD` for a measure, `bucket:NAME` or `field:NAME` for a group, and `EVENT:FIELD`
for a join. Choices that the catalog does not offer, as after a change of event, are left out.
"""

from collections.abc import Collection
from itertools import zip_longest
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams

from tracewatch_gateway.dashboard.period import Period
from tracewatch_gateway.dashboard.visit import Json

OPERATORS_WITHOUT_VALUE = ("is_null", "is_not_null")

# Each choice, with how it reads.
Choices = dict[str, str]


class Condition(NamedTuple):
    field: str
    op: str
    text: str

    @property
    def takes_value(self) -> bool:
        return self.op not in OPERATORS_WITHOUT_VALUE


class QueryForm:
    def __init__(self, catalog: Json, given: QueryParams, period: Period) -> None:
        self.catalog = catalog
        self.period = period
        self._given = given
        events = {event["name"]: event for event in catalog["events"]}
        self.event = events.get(given.get("from"), catalog["events"][0])
        self.fields = _fields(self.event)

        self.measure_choices = _measure_choices(self.event, self.event["cost_measures"])
        self.measures = self._chosen("measure", self.measure_choices) or ["count:"]
        self.group_choices = {f"bucket:{name}": f"Time: {name}" for name in catalog["buckets"]} | {
            f"field:{name}": name for name in self.fields
        }
        self.groups = self._chosen("group", self.group_choices) if given else ["bucket:day"]
        self.conditions = self._conditions()

        self.join_choices = {
            f"{name}:{field}": f"{name} on {field}"
            for name, other in events.items()
            for field in _fields(other)
            if other is not self.event and f"field:{field}" in self.groups
        }
        self.join = next(iter(self._chosen("join", self.join_choices)), "")
        self.joined_choices = _measure_choices(events[_split(self.join)[0]]) if self.join else {}
        self.joined = self._chosen("joined", self.joined_choices) or ["count:"] * bool(self.join)

        self.order_choices = {
            f"{alias}:{direction}": f"{alias}, {words}"
            for alias in self._own_aliases()
            for direction, words in (("desc", "greatest first"), ("asc", "least first"))
        }
        self.orders = self._chosen("order", self.order_choices)
        self.limit = given.get("limit", "")

    def query(self) -> Json:
        query = {
            "from": self.event["name"],
            "start": self.period.start,
            "end_exclusive": self.period.end,
            "measures": [_measure(choice) for choice in self.measures],
            "filters": [self._filter(condition) for condition in self.conditions],
            "group_by": [{by: name, "as": name} for by, name in map(_split, self.groups)],
            "order_by": [{"measure": m, "direction": d} for m, d in map(_split, self.orders)],
            "limit": _number(self.limit),
        }
        if self.join:
            event, field = _split(self.join)
            measures = [_measure(choice, "joined_") for choice in self.joined]
            query["join"] = {"from": event, "on": field, "measures": measures}
        return {key: value for key, value in query.items() if value not in ("", [])}

    def aliases(self) -> list[str]:
        return [*self._own_aliases(), *(_measure(each, "joined_")["as"] for each in self.joined)]

    def _own_aliases(self) -> list[str]:
        groups = [_split(choice)[1] for choice in self.groups]
        return [*groups, *(_measure(choice)["as"] for choice in self.measures)]

    def _chosen(self, name: str, choices: Collection[str]) -> list[str]:
        return [choice for choice in dict.fromkeys(self._given.getlist(name)) if choice in choices]

    def _conditions(self) -> list[Condition]:
        columns = (self._given.getlist(name) for name in ("field", "op", "value"))
        rows = map(Condition._make, zip_longest(*columns, fillvalue=""))
        return [row._replace(op=row.op or "eq") for row in rows if row.field in self.fields]

    def _filter(self, condition: Condition) -> Json:
        read = _number if self.fields[condition.field] == "number" else str
        stated: Json = {"field": condition.field, "op": condition.op}
        if condition.op == "in":
            stated["value"] = [read(text.strip()) for text in condition.text.split(",")]
        elif condition.takes_value:
            stated["value"] = read(condition.text)
        return stated


def _fields(event: Json) -> dict[str, str]:
    return {each["field"]: each["type"] for each in (*event["dimensions"], *event["measures"])}


def _measure_choices(event: Json, costs: Collection[str] = ()) -> Choices:
    return (
        {f"{agg}:": agg for agg in ("count", *costs)}
        | {
            f"{agg}:{measure['field']}": f"{agg} of {measure['field']}"
            for measure in event["measures"]
            for agg in measure["aggs"]
        }
        | {f"uniqExact:{field}": f"distinct {field}" for field in _fields(event)}
    )


def _measure(choice: str, prefix: str = "") -> Json:
    agg, field = _split(choice)
    if not field:
        return {"as": prefix + agg, "agg": agg}
    alias = f"{prefix}{agg.replace('uniqExact', 'distinct')}_{field}"
    return {"as": alias, "agg": agg, "field": field}


def _split(choice: str) -> tuple[str, str]:
    first, _, second = choice.partition(":")
    return first, second


def _number(text: str) -> Any:
    """What is no number stays text, for the service to refuse by name."""
    try:
        number = float(text)
    except ValueError:
        return text
    return int(number) if number.is_integer() else number
