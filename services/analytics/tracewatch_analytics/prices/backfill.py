"""Stores for good the costs that queries would otherwise work out each time."""

import asyncio
from collections import Counter

from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.late import (
    CALLS_OF_A_TRACE,
    MAX_LATE_MODELS,
    LatePrices,
    LateSql,
    Names,
)
from tracewatch_analytics.query import catalog
from tracewatch_analytics.query.language import Query
from tracewatch_analytics.query.planning import all_time, plan
from tracewatch_analytics.query.rendering import render_survey
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_analytics.storage.parameters import Parameters

MAX_MODELS_SURVEYED = 100_000


async def backfill(
    clickhouse: ClickHouse, book: PriceBook, project_id: str
) -> tuple[int, list[str]]:
    """Returns the number of calls priced, and the models still unpriced.

    Both tables are surveyed, so a backfill that is cut short between them is finished by the next.
    """
    calls = await _survey(clickhouse, catalog.TRACES, project_id)
    calls |= await _survey(clickhouse, catalog.GENERATIONS, project_id)
    priced = await asyncio.to_thread(lambda: [names for names in calls if book.tariff(*names)])
    for first in range(0, len(priced), MAX_LATE_MODELS):
        some = LatePrices.look_up(book, priced[first : first + MAX_LATE_MODELS])
        await _store(clickhouse, some, project_id)
    priced_calls = sum(calls.pop(names) for names in priced)
    return priced_calls, list(dict.fromkeys(model for model, _, _ in calls))


async def _survey(clickhouse: ClickHouse, event: catalog.Event, project_id: str) -> Counter[Names]:
    survey = render_survey(plan(Query(all_time(project_id), event, ())), MAX_MODELS_SURVEYED)
    found = await clickhouse.query(survey.sql, survey.parameters)
    return Counter({(model, provider, tier): calls for model, provider, tier, calls in found})


async def _store(clickhouse: ClickHouse, prices: LatePrices, project_id: str) -> None:
    bind = Parameters()
    late, in_project = LateSql(prices, bind), f"project_id = {bind(project_id, 'String')}"
    await clickhouse.command(
        f"""ALTER TABLE {catalog.GENERATIONS.table.name}
        UPDATE estimated_cost_usd = {late.generation_usd}
        WHERE {in_project} AND {late.generation_is_priced}""",
        bind.values,
    )
    await clickhouse.command(
        f"""ALTER TABLE {catalog.TRACES.table.name}
        UPDATE estimated_cost_usd = {late.trace_usd},
            cost_priced_tokens = {late.trace_priced_tokens},
            {CALLS_OF_A_TRACE} = {late.calls_left}
        WHERE {in_project} AND notEmpty({late.priced_calls})""",
        bind.values,
    )
