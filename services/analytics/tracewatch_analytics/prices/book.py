"""Every price known at one moment."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from tracewatch_analytics.prices.names import is_local, spellings
from tracewatch_analytics.prices.tariffs import Call, Rate, Tariff

if TYPE_CHECKING:
    from tracewatch_analytics.prices.public_list import PublicList

# Senders choose the names, so the cache must not grow with them.
REMEMBERED_NAMES = 4096


class PriceBook:
    def __init__(self, public: "PublicList", own: Mapping[str, Rate]) -> None:
        self.public = public
        self.own = own
        self.tariff = lru_cache(REMEMBERED_NAMES)(self._find)

    def cost(self, call: Call) -> float | None:
        """In US dollars."""
        tariff = self.tariff(call.model, call.provider, call.service_tier)
        return tariff.rate_for(call.at, call.input).charge(call) if tariff else None

    def _find(self, model: str, provider: str, service_tier: str = "") -> Tariff | None:
        for name, _ in spellings(model):
            if name in self.own:
                return Tariff(name, "", (self.own[name],))
        # OpenRouter's name for a model that it serves for nothing.
        if model.lower().endswith(":free"):
            return Tariff(model, "", (Rate(0, 0, 0, 0),))
        return (
            None if is_local(model, provider) else self.public.find(model, provider, service_tier)
        )
