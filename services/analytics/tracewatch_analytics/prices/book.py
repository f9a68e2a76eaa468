"""Every price known at one moment."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from tracewatch_analytics.prices.names import spellings
from tracewatch_analytics.prices.tariffs import Rate, Tariff

if TYPE_CHECKING:
    from tracewatch_analytics.prices.public_list import PublicList

# Senders choose the names, so the cache must not grow with them.
REMEMBERED_NAMES = 4096


class PriceBook:
    def __init__(self, public: "PublicList", own: Mapping[str, Rate]) -> None:
        self.public = public
        self.own = own
        self.tariff = lru_cache(REMEMBERED_NAMES)(self._find)

    def cost(
        self,
        model: str,
        provider: str,
        at: float,
        input_tokens: int,
        output_tokens: int,
        cache_read_tokens: int,
        cache_write_tokens: int,
    ) -> float | None:
        """US dollars for one call at `at` epoch seconds, whose input includes its cached tokens."""
        tariff = self.tariff(model, provider)
        if tariff is None:
            return None
        rate = tariff.rate_for(at, input_tokens)
        return rate.charge(input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)

    def _find(self, model: str, provider: str) -> Tariff | None:
        for name, _ in spellings(model):
            if name in self.own:
                return Tariff(name, "", (self.own[name],))
        return self.public.find(model, provider)
