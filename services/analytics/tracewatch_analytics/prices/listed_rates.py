"""Turns a model of the genai-prices list into a flat list of rates."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal

from genai_prices import types

from tracewatch_analytics.prices.tariffs import SECONDS_PER_DAY, Rate

Price = Decimal | types.TieredPrices | None
Constraint = types.StartDateConstraint | types.TimeOfDateConstraint | None
Period = tuple[Constraint, types.ModelPrice]

# The keys under which the list files what providers report as a service tier.
TIER_KEYS = ("service_tier", "processing", "speed")


def flatten(model: types.ModelInfo, service_tier: str) -> tuple[Rate, ...]:
    """Empty for a model that has no price by the token: it is unpriced rather than free."""
    if model.id.endswith(":free"):
        return (Rate(0, 0, 0, 0),)
    periods = _periods(model)
    if any(_lacks_a_price(prices) for _, prices in periods):
        return ()
    if service_tier:
        periods = _on_tier(model, periods, service_tier)
    return tuple(_limit(rate, when) for when, prices in periods for rate in _by_size(prices))


def _periods(model: types.ModelInfo) -> list[Period]:
    if isinstance(model.prices, types.ModelPrice):
        return [(None, model.prices)]
    # Later entries win, and the first is also the fallback.
    periods: list[Period] = [(each.constraint, each.prices) for each in reversed(model.prices)]
    if periods and periods[-1][0] is not None:
        periods.append((None, periods[-1][1]))
    return periods


def _lacks_a_price(prices: types.ModelPrice) -> bool:
    """The list leaves out the price of output that is free. A null says that it is not known."""
    return prices.input_mtok is None or vars(prices).get("output_mtok", 0) is None


def _on_tier(model: types.ModelInfo, standard: list[Period], service_tier: str) -> list[Period]:
    """The library resolves the tier's prices for each day on which they or the standard changed."""
    context = dict.fromkeys(TIER_KEYS, service_tier)
    variants = [v for v in model.price_variants or () if v.when.items() <= context.items()]
    if not variants:
        return standard
    # The list dates a tier from the day on which it was first checked, but it was sold before.
    first = min(_start(variant.constraint) for variant in variants)
    changes = {_start(when) for when, _ in standard} | {_start(v.constraint) for v in variants}
    days = sorted((day for day in changes if day >= first), reverse=True)
    return [
        (
            None if day == first else types.StartDateConstraint(day),
            model.get_prices(datetime.combine(day, time(), UTC), context),
        )
        for day in days
    ]


def _start(when: Constraint) -> date:
    return when.start_date if isinstance(when, types.StartDateConstraint) else date(1970, 1, 1)


def _by_size(prices: types.ModelPrice) -> Iterator[Rate]:
    cache_write = prices.input_mtok if prices.cache_write_mtok is None else prices.cache_write_mtok
    per_token = (
        prices.input_mtok,
        prices.output_mtok,
        prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok,
        cache_write,
        cache_write if prices.cache_write_1h_mtok is None else prices.cache_write_1h_mtok,
    )
    tiered = [price for price in per_token if isinstance(price, types.TieredPrices)]
    starts = sorted({tier.start for price in tiered for tier in price.tiers}, reverse=True)
    for start in (*starts, None):
        full, output, read, write, hour = (_in_tier(price, start) for price in per_token)
        per_call = _in_tier(prices.requests_kcount, start) / 1000
        surcharge = max(hour - write, 0)
        yield Rate(full, output, read, write, per_call, surcharge, above_input_tokens=start)


def _in_tier(price: Price, start: int | None) -> float:
    if not isinstance(price, types.TieredPrices):
        return float(price or 0)
    reached = [tier.price for tier in price.tiers if start is not None and tier.start <= start]
    return float(reached[-1] if reached else price.base)


def _limit(rate: Rate, when: Constraint) -> Rate:
    if isinstance(when, types.StartDateConstraint):
        return replace(rate, since=int(datetime.combine(when.start_date, time(), UTC).timestamp()))
    if isinstance(when, types.TimeOfDateConstraint):
        start, end = _second_of_day(when.start_time), _second_of_day(when.end_time)
        return replace(rate, daily=(start, (end - start) % SECONDS_PER_DAY))
    return rate


def _second_of_day(moment: time) -> int:
    on_some_day = datetime.combine(date(2000, 1, 1), moment, moment.tzinfo or UTC)
    return int(on_some_day.timestamp()) % SECONDS_PER_DAY
