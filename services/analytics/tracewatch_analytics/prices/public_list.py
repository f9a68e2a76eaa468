"""List prices from the genai-prices library. Importing this takes a fifth of a second."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from genai_prices import data_snapshot, types
from pydantic import ValidationError

from tracewatch_analytics.prices.names import spellings
from tracewatch_analytics.prices.tariffs import MAX_RATE, SECONDS_PER_DAY, Rate, Tariff
from tracewatch_common.errors import InvalidInput

Price = Decimal | types.TieredPrices | None
Constraint = types.StartDateConstraint | types.TimeOfDateConstraint | None

# A key or an index. Pydantic's path to a fault also holds the names of types.
JSON_STEP = re.compile(r"(?!decimal$)[a-z_\d]+")


class PublicList:
    def __init__(
        self, providers: list[types.Provider], fetched_at: datetime, downloaded: bool
    ) -> None:
        self._providers = providers
        self._provider_named = lru_cache(partial(data_snapshot.find_provider_by_id, providers))
        self.downloaded = downloaded
        self.fetched_at = fetched_at
        self.model_count = sum(len(provider.models) for provider in providers)

    @classmethod
    def bundled(cls) -> Self:
        installed_at = int(Path(types.__file__).stat().st_mtime)
        providers = data_snapshot.get_snapshot().providers
        return cls(providers, datetime.fromtimestamp(installed_at, UTC), downloaded=False)

    @classmethod
    def parse(cls, content: bytes, fetched_at: datetime) -> Self:
        """Reads the JSON that the library's makers publish."""
        try:
            providers = _read_providers(json.loads(content))
            for provider in providers:
                _try_out(provider)
        except (ValueError, TypeError, RecursionError, re.error) as error:
            raise InvalidInput(f"That is not a genai-prices list: {_reason(error)}") from None
        return cls(providers, fetched_at, downloaded=True)

    def find(self, model: str, provider: str) -> Tariff | None:
        # The Vercel AI SDK reports "openai.chat", and OpenTelemetry "aws.bedrock".
        reported = (provider, provider.partition(".")[0].replace("_", "-")) if provider else ()
        for name, prefixes in spellings(model):
            for seller in self._sellers(name, (*reported, *prefixes)):
                listed = seller.find_model(name, all_providers=self._providers)
                if listed and (rates := _flatten(listed)):
                    return Tariff(listed.id, seller.id, rates)
        return None

    def _sellers(self, model: str, named: Sequence[str]) -> Iterable[types.Provider]:
        """The providers that the call names, and then the model's maker."""
        sellers = [self._provider_named(name) for name in named]
        sellers += [p for p in self._providers if p.model_match and p.model_match.is_match(model)]
        # OpenAI's own pattern misses its embedding and fine-tuned models.
        sellers.append(self._provider_named("openai"))
        return {seller.id: seller for seller in sellers if seller}.values()


def _read_providers(published: Any) -> list[types.Provider]:
    match published:
        case {"providers": [*listed]} | [*listed] if listed:
            # Extractors read providers' responses, which we never see.
            bare = [{**entry, "extractors": None} for entry in listed]
            # The library's only public way in downloads the list itself, and cannot store it.
            return types._providers_from_raw(bare)
    raise ValueError("it lists no providers")


def _reason(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error).partition("\n")[0]
    # Each member of a union reports a failure, and the one that got furthest was meant.
    problem = max(error.errors(), key=lambda each: len(each["loc"]))
    place = ".".join(str(step) for step in problem["loc"] if JSON_STEP.fullmatch(str(step)))
    found = problem["input"]
    return f"{place}: {problem['msg']}" + (f", not {found!r}" if isinstance(found, str) else "")


def _try_out(provider: types.Provider) -> None:
    """Raises now what a bad pattern or price would otherwise raise in the middle of ingest."""
    patterns = [provider.model_match, provider.provider_match, *(m.match for m in provider.models)]
    for pattern in filter(None, patterns):
        pattern.is_match("")
    for model in provider.models:
        for rate in _flatten(model):
            if not all(0 <= usd <= MAX_RATE for usd in rate.amounts):
                raise ValueError(f"a price of {model.id} is out of range")


def _flatten(model: types.ModelInfo) -> tuple[Rate, ...]:
    """Empty for a model that is not sold by the token: it is unpriced rather than free."""
    if model.id.endswith(":free"):
        return (Rate(0, 0, 0, 0),)
    periods: list[tuple[Constraint, types.ModelPrice]]
    if isinstance(model.prices, types.ModelPrice):
        periods = [(None, model.prices)]
    else:
        # Later entries win, and the first is also the fallback.
        periods = [(period.constraint, period.prices) for period in reversed(model.prices)]
        if periods and periods[-1][0] is not None:
            periods.append((None, periods[-1][1]))
    if any(prices.input_mtok is None and prices.output_mtok is None for _, prices in periods):
        return ()
    return tuple(_limit(rate, when) for when, prices in periods for rate in _tiers(prices))


def _tiers(prices: types.ModelPrice) -> Iterator[Rate]:
    per_token = (
        prices.input_mtok,
        prices.output_mtok,
        prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok,
        prices.input_mtok if prices.cache_write_mtok is None else prices.cache_write_mtok,
    )
    tiered = [price for price in per_token if isinstance(price, types.TieredPrices)]
    starts = sorted({tier.start for price in tiered for tier in price.tiers}, reverse=True)
    for start in (*starts, None):
        full, output, cache_read, cache_write = (_in_tier(price, start) for price in per_token)
        per_call = _in_tier(prices.requests_kcount, start) / 1000
        yield Rate(full, output, cache_read, cache_write, per_call, above_input_tokens=start)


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
