"""Prints docs/analytics-fields.md from the catalog."""

from collections.abc import Iterable

from tracewatch_analytics.query import catalog
from tracewatch_analytics.query.catalog import Field

INTRODUCTION = """\
# Analytics events and fields

<!-- uv run python -m tracewatch_analytics.query.reference > docs/analytics-fields.md -->

These are the events that a [query](analytics.md) can read; `GET /projects/{id}/analytics/catalog`
lists the same. Any field can be filtered, grouped by, and counted with `uniqExact`. A missing
string is `""` and a missing number is null."""


def field_reference() -> str:
    every_aggregation = _quoted(catalog.NUMERIC_AGGREGATIONS)
    parts = [INTRODUCTION, f"Numbers take {every_aggregation}, unless their row says otherwise."]
    parts += ["## On every event", _table(catalog.ON_EVERY_EVENT)]
    for event in catalog.EVENTS.values():
        if own := [field for field in event.fields.values() if field not in catalog.ON_EVERY_EVENT]:
            cost = f" Its cost measure is `{event.cost_measure}`." if event.cost_measure else ""
            parts += [f"## `{event.name}`", event.meaning + cost, _table(own)]
    issue_events = _quoted(event.name for event in catalog.ISSUE_EVENTS)
    parts += ["## Issue events", f"These have only the fields of every event: {issue_events}."]
    return "\n\n".join(parts) + "\n"


def _table(fields: Iterable[Field]) -> str:
    rows = [f"| `{field.name}` | {_type(field)} | {field.meaning} |" for field in fields]
    return "\n".join(["| Field | Type | Meaning |", "| --- | --- | --- |", *rows])


def _type(field: Field) -> str:
    if not field.is_numeric:
        return "string"
    if field.aggregations == catalog.NUMERIC_AGGREGATIONS:
        return "number"
    return f"number, {_quoted(field.aggregations)} only"


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    print(field_reference(), end="")
