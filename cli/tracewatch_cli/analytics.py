"""`tracewatch catalog`, `tracewatch query` and `tracewatch view`."""

import json
import math
import re
from typing import Annotated, Any

import typer

from tracewatch_cli import lookup
from tracewatch_cli.client import connect
from tracewatch_cli.options import As, DataDir, Days, End, Granularity, Project, Start
from tracewatch_cli.output import Format, Row, flatten, print_record, print_result, warn
from tracewatch_cli.window import window
from tracewatch_common.errors import InvalidInput

OPERATORS = {"=": "eq", "!=": "neq", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte"}
CONDITION = re.compile(r"\s*(\w+)\s*(!=|>=|<=|=|>|<)\s*(.*)", re.DOTALL)


def catalog(form: As = Format.TABLE, project: Project = None, data_dir: DataDir = None) -> None:
    """List the events and fields that a query can use."""
    with connect(data_dir) as client:
        body = client.call("GET", f"{lookup.project_path(client, project)}/analytics/catalog")
    rows = [
        {"event": event["name"], "field": "", "type": "", "aggs": []} | field
        for event in body["events"]
        for field in [
            {"aggs": ["count", *event["cost_measures"]]},
            *event["measures"],
            *event["dimensions"],
        ]
    ]
    print_result(form, body, rows)


def query(
    event: Annotated[str, typer.Argument(help="See `tracewatch catalog`.")] = "trace.processed",
    measure: Annotated[
        list[str] | None,
        typer.Option(
            "--measure",
            "-m",
            help="Like count, p95:duration_ms or failed=sum:error. Repeatable.",
            show_default="count",
        ),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="A field, or a bucket such as day. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(help="Like tool=search or 'duration_ms>500'. Repeatable.")
    ] = None,
    order: Annotated[
        list[str] | None, typer.Option(help="A column, like count or count:desc. Repeatable.")
    ] = None,
    limit: Annotated[int | None, typer.Option(help="The most rows.", show_default="500")] = None,
    file: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(help="A query as JSON, or - for standard input. Its keys win over options."),
    ] = None,
    days: Days = 7,
    start: Start = None,
    end: End = None,
    form: As = Format.TABLE,
    project: Project = None,
    data_dir: DataDir = None,
) -> None:
    """Aggregate one event over a window."""
    since, until = window(days, start, end)
    given = _read_query(file.read()) if file else {}
    event = given.get("from", event)
    with connect(data_dir) as client:
        path = f"{lookup.project_path(client, project)}/analytics"
        known = client.call("GET", f"{path}/catalog")
        numbers = [m["field"] for e in known["events"] if e["name"] == event for m in e["measures"]]
        asked = {
            "from": event,
            "start": since,
            "end_exclusive": until,
            "measures": [_measure(text) for text in measure or ["count"]],
            "group_by": [_group(text, known["buckets"]) for text in by or []],
            "filters": [_filter(text, numbers) for text in where or []],
            "order_by": [_order(text) for text in order or []],
            "limit": limit,
        } | given
        body = client.call("POST", f"{path}/query", content=json.dumps(asked))
    print_result(form, body, _in_asked_order(body["rows"], asked))
    if body["truncated"] and asked["limit"] is None:
        warn(f"These are the first {len(body['rows']):,} rows; there may be more.")


def view(
    name: Annotated[
        str,
        typer.Argument(
            help="window, base, agent_scorecard, tool_aggregates, model_scorecard, roi."
        ),
    ],
    part: Annotated[
        str | None, typer.Option(help="Only this table of it.", show_default="all; CSV: the first")
    ] = None,
    days: Days = 7,
    start: Start = None,
    end: End = None,
    granularity: Granularity = "day",
    form: As = Format.TABLE,
    project: Project = None,
    data_dir: DataDir = None,
) -> None:
    """Print a panel of the Analytics page."""
    since, until = window(days, start, end)
    params = {"view": name, "start": since, "end_exclusive": until, "granularity": granularity}
    with connect(data_dir) as client:
        body = client.call(
            "GET", f"{lookup.project_path(client, project)}/analytics", params=params
        )
    parts = _split_view(body)
    if part is not None and part not in parts:
        raise InvalidInput(f"--part must be one of {', '.join(parts)}")
    if part or form is not Format.TABLE:
        chosen = parts[part or next(iter(parts))]
        print_result(
            form, chosen if part else body, chosen if isinstance(chosen, list) else [chosen]
        )
        return
    for title, content in parts.items():
        typer.secho(title, bold=True, underline=True)
        if isinstance(content, list):
            print_result(form, content, content)
        else:
            print_record(content)
        print()


def _read_query(text: bytes) -> dict[str, Any]:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"--file is not valid JSON: {error}") from None
    if not isinstance(given, dict):
        raise InvalidInput("--file must hold a JSON object")
    return given


def _measure(text: str) -> Row:
    alias, _, rest = text.rpartition("=")
    agg, _, field = rest.partition(":")
    return {"as": alias or rest.replace(":", "_").lower(), "agg": agg, "field": field or None}


def _group(text: str, buckets: list[str]) -> Row:
    return {"bucket" if text in buckets else "field": text, "as": text}


def _filter(text: str, numbers: list[str]) -> Row:
    condition = CONDITION.fullmatch(text)
    if condition is None:
        raise InvalidInput(
            f"--where {text} needs a field, one of {' '.join(OPERATORS)} and a value"
        )
    field, operator, value = condition.groups()
    if field in numbers:
        value = _number(field, value)
    return {"field": field, "op": OPERATORS[operator], "value": value}


def _number(field: str, text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise InvalidInput(f'{field} is compared with a number, and "{text}" is not one')


def _order(text: str) -> Row:
    column, _, direction = text.partition(":")
    return {"measure": column, "direction": direction or "asc"}


def _in_asked_order(rows: list[Row], asked: Row) -> list[Row]:
    """The API sorts a row's keys by name; a table reads best with the groups first."""
    groups = [each.get("as") or each.get("field") or "bucket" for each in asked["group_by"] or []]
    first = [*groups, *(each.get("as") for each in asked["measures"])]
    return [{**{key: row[key] for key in first if key in row}, **row} for row in rows]


def _split_view(body: Row) -> dict[str, Any]:
    """Each list of objects is a table; the other figures are grouped by their top-level key."""
    parts: dict[str, Any] = {}
    for key, value in flatten(body).items():
        if isinstance(value, list) and not key.endswith(("_models", "_reasons")):
            parts[key] = value
        else:
            group, _, figure = key.partition(".") if "." in key else ("overall", "", key)
            parts.setdefault(group, {})[figure] = value
    return parts
