"""Pricing, in SQL, the calls that had no price when they arrived and have one now."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.tariffs import SECONDS_PER_DAY, TOKENS_PER_RATE, Rate, Tariff
from tracewatch_analytics.storage.parameters import Parameters

# Each adds branches to the SQL. Any more wait for a backfill.
MAX_LATE_MODELS = 50


class Call(NamedTuple):
    """Where a model call's facts are found."""

    model: str
    provider: str
    at: str
    input: str
    output: str
    cache_read: str
    cache_write: str


GENERATION = Call(
    "model",
    "provider",
    "timestamp",
    *(f"ifNull({kind}_tokens, 0)" for kind in ("input", "output", "cache_read", "cache_write")),
)
UNPRICED_GENERATION = (
    "estimated_cost_usd IS NULL AND (input_tokens IS NOT NULL OR output_tokens IS NOT NULL)"
)
CALLS_OF_A_TRACE = "unpriced_calls"
LISTED_CALL = Call(*(f"call.{name}" for name in Call._fields))


@dataclass(frozen=True)
class LatePrices:
    """What became of the models that a survey found without a stored cost."""

    # By model and provider, as the calls name them.
    tariffs: Mapping[tuple[str, str], Tariff]
    # They have a price, but there were too many.
    deferred: frozenset[str]
    fetched_at: datetime

    @classmethod
    def look_up(cls, book: PriceBook, surveyed: Iterable[tuple[str, str]]) -> Self:
        priced = [(names, tariff) for names in surveyed if (tariff := book.tariff(*names))]
        return cls(
            tariffs=dict(priced[:MAX_LATE_MODELS]),
            deferred=frozenset(model for (model, _), _ in priced[MAX_LATE_MODELS:]),
            fetched_at=book.public.fetched_at,
        )


class LateSql:
    """Expressions that apply `Rate.applies` and `Rate.charge` to stored rows."""

    def __init__(self, prices: LatePrices, bind: Parameters) -> None:
        self._tariffs = {
            (bind(model, "String"), bind(provider, "String")): tariff
            for (model, provider), tariff in prices.tariffs.items()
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

    def _has_price(self, call: Call) -> str:
        return f"({' OR '.join(_is_of(call, *names) for names in self._tariffs)})"

    def _usd(self, call: Call) -> str:
        branches = [
            f"{' AND '.join([_is_of(call, *names), *_applies(rate, call)])}, {_per_million(rate)}"
            for names, tariff in self._tariffs.items()
            for rate in tariff.rates
        ]
        rates = f"multiIf({', '.join(branches)}, {_per_million(Rate(0, 0, 0, 0))})"
        uncached = f"greatest({call.input} - {call.cache_read} - {call.cache_write}, 0)"
        amounts = f"({uncached}, {call.output}, {call.cache_read}, {call.cache_write}, 1)"
        return f"dotProduct({rates}, {amounts}) / {TOKENS_PER_RATE}"


def _is_of(call: Call, model: str, provider: str) -> str:
    return f"{call.model} = {model} AND {call.provider} = {provider}"


def _applies(rate: Rate, call: Call) -> Iterable[str]:
    second = f"toInt64({call.at})"
    if rate.since is not None:
        yield f"{second} >= {rate.since}"
    if rate.daily is not None:
        yield f"positiveModulo({second} - {rate.daily[0]}, {SECONDS_PER_DAY}) < {rate.daily[1]}"
    if rate.above_input_tokens is not None:
        yield f"{call.input} > {rate.above_input_tokens}"


def _per_million(rate: Rate) -> str:
    return str(tuple(map(float, rate.amounts)))
