"""Pricing, in SQL, the calls that had no price when they arrived and have one now."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.tariffs import SECONDS_PER_DAY, TOKENS_PER_RATE, Call, Rate, Tariff
from tracewatch_analytics.storage.parameters import Parameters

# Each adds branches to the SQL. Any more wait for a backfill.
MAX_LATE_MODELS = 50

# A model, its provider and its service tier, as the calls name them.
Names = tuple[str, str, str]
# Where each field of a `Call` is found.
Columns = Mapping[str, str]

COUNTS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
GENERATION: Columns = {
    **{name: name for name in ("model", "provider", "service_tier")},
    **{name: f"ifNull({name}_tokens, 0)" for name in COUNTS},
    "at": "timestamp",
}
UNPRICED_GENERATION = (
    "estimated_cost_usd IS NULL AND (input_tokens IS NOT NULL OR output_tokens IS NOT NULL)"
)
CALLS_OF_A_TRACE = "unpriced_calls"
# In the order of `Rate.amounts`.
_AMOUNTS = """(greatest({input} - {cache_read} - {cache_write}, 0),
    {output}, {cache_read}, {cache_write}, {cache_write_1h}, 1)"""
LISTED_CALL: Columns = {name: f"call.{name}" for name in Call._fields}


@dataclass(frozen=True)
class LatePrices:
    """What became of the models that a survey found without a stored cost."""

    tariffs: Mapping[Names, Tariff]
    # They have a price, but there were too many.
    deferred: frozenset[str]
    fetched_at: datetime

    @classmethod
    def look_up(cls, book: PriceBook, surveyed: Iterable[Names]) -> Self:
        priced = [(names, tariff) for names in surveyed if (tariff := book.tariff(*names))]
        return cls(
            tariffs=dict(priced[:MAX_LATE_MODELS]),
            deferred=frozenset(model for (model, _, _), _ in priced[MAX_LATE_MODELS:]),
            fetched_at=book.public.fetched_at,
        )


class LateSql:
    """Expressions that apply `Rate.applies` and `Rate.charge` to stored rows."""

    def __init__(self, prices: LatePrices, bind: Parameters) -> None:
        self._tariffs = {
            tuple(bind(name, "String") for name in names): tariff
            for names, tariff in prices.tariffs.items()
        }

    @property
    def generation_is_priced(self) -> str:
        return f"({UNPRICED_GENERATION} AND {self._has_price(GENERATION)})"

    @property
    def generation_usd(self) -> str:
        """A generation's stored cost, or else its cost at today's prices."""
        late = self._usd(GENERATION)
        return f"if({self.generation_is_priced}, {late}, estimated_cost_usd)"

    @property
    def priced_calls(self) -> str:
        return f"arrayFilter(call -> {self._has_price(LISTED_CALL)}, {CALLS_OF_A_TRACE})"

    @property
    def calls_left(self) -> str:
        return f"arrayFilter(call -> NOT {self._has_price(LISTED_CALL)}, {CALLS_OF_A_TRACE})"

    @property
    def usd_of_calls(self) -> str:
        return f"arrayMap(call -> {self._usd(LISTED_CALL)}, {self.priced_calls})"

    @property
    def trace_usd(self) -> str:
        """A trace's stored cost and that of its calls that can be priced now."""
        total = f"ifNull(estimated_cost_usd, 0) + arraySum({self.usd_of_calls})"
        return f"if(empty({self.priced_calls}), estimated_cost_usd, {total})"

    @property
    def trace_priced_tokens(self) -> str:
        late = f"arraySum(call -> call.input + call.output, {self.priced_calls})"
        return f"cost_priced_tokens + {late}"

    def _has_price(self, call: Columns) -> str:
        return f"({' OR '.join(_is_of(call, *names) for names in self._tariffs)})"

    def _usd(self, call: Columns) -> str:
        branches = [
            f"{' AND '.join([_is_of(call, *names), *_applies(rate, call)])}, {_per_million(rate)}"
            for names, tariff in self._tariffs.items()
            for rate in tariff.rates
        ]
        rates = f"multiIf({', '.join(branches)}, {_per_million(Rate(0, 0, 0, 0))})"
        amounts = _AMOUNTS.format_map(call)
        return f"dotProduct({rates}, {amounts}) / {TOKENS_PER_RATE}"


def _is_of(call: Columns, *names: str) -> str:
    columns = call["model"], call["provider"], call["service_tier"]
    return " AND ".join(f"{column} = {name}" for column, name in zip(columns, names, strict=True))


def _applies(rate: Rate, call: Columns) -> Iterable[str]:
    second = f"toInt64({call['at']})"
    if rate.since is not None:
        yield f"{second} >= {rate.since}"
    if rate.daily is not None:
        yield f"positiveModulo({second} - {rate.daily[0]}, {SECONDS_PER_DAY}) < {rate.daily[1]}"
    if rate.above_input_tokens is not None:
        yield f"{call['input']} > {rate.above_input_tokens}"


def _per_million(rate: Rate) -> str:
    return str(tuple(map(float, rate.amounts)))
