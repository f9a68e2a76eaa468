"""The query builder: a form made from the catalog, its result, its curl command and its CSV."""

import csv
import io
import json
import shlex

from starlette.responses import Response

from tracewatch.analytics.v1.query_pb2 import GetCatalogRequest, RunQueryRequest
from tracewatch_common.errors import InvalidInput, TimedOut
from tracewatch_gateway.dashboard.period import chosen_period
from tracewatch_gateway.dashboard.query_form import QueryForm
from tracewatch_gateway.dashboard.visit import Json, Visit
from tracewatch_gateway.spreadsheets import as_cell

COST_COLUMNS = ("estimated_cost_usd", "cost_lower_bound", "priced")


async def show(visit: Visit) -> Response:
    form = await _read_form(visit)
    query = form.query()
    try:
        result = await visit.read(RunQueryRequest, **query)
    except (InvalidInput, TimedOut) as error:
        result = {"refusal": str(error), "rows": []}
    columns = _columns(form, result["rows"])
    return await visit.page(
        "analytics/query.html",
        tab="query",
        period=form.period,
        form=form,
        result=result,
        columns=columns,
        shares=_shares(result["rows"], columns[len(form.groups)]),
        quoted_body=shlex.quote(_key_to_a_line(query)),
    )


async def export(visit: Visit) -> Response:
    form = await _read_form(visit)
    rows = (await visit.read(RunQueryRequest, **form.query()))["rows"]
    columns = _columns(form, rows)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([as_cell(row[column]) for column in columns] for row in rows)
    headers = {"Content-Disposition": f'attachment; filename="{form.event["name"]}.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")


async def _read_form(visit: Visit) -> QueryForm:
    catalog = await visit.read(GetCatalogRequest)
    return QueryForm(catalog, visit.http.query_params, chosen_period(visit))


def _columns(form: QueryForm, rows: list[Json]) -> list[str]:
    """In the form's order. A cost measure answers under keys of its own, not under its alias."""
    wanted = dict.fromkeys([*form.aliases(), *COST_COLUMNS])
    return [column for column in wanted if column in rows[0]] if rows else form.aliases()


def _key_to_a_line(query: Json) -> str:
    pairs = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in query.items())
    return "{" + ",\n       ".join(pairs) + "}"


def _shares(rows: list[Json], column: str) -> list[float]:
    """Each row's value against the greatest, for its bar."""
    values = [row[column] or 0 for row in rows]
    greatest = max(values, default=0) or 1
    return [value / greatest for value in values]
