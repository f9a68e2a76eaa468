"""A model's prices as a flat list of rates, which Python and SQL can both apply."""

from dataclasses import dataclass
from typing import NamedTuple

SECONDS_PER_DAY = 86_400
TOKENS_PER_RATE = 1_000_000
# A dollar a token: anything dearer is a slip of the unit.
MAX_RATE = 1_000_000


class Call(NamedTuple):
    """What decides the price of one model call. Its input includes the cached tokens."""

    model: str
    provider: str
    # Epoch seconds.
    at: int
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    # The part of `cache_write` that is kept for an hour.
    cache_write_1h: int = 0
    service_tier: str = ""


@dataclass(frozen=True, slots=True)
class Rate:
    """US dollars per million tokens, and the calls that pay them."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    per_call: float = 0.0
    # What a cache write costs on top when it is kept for an hour.
    hour_surcharge: float = 0.0
    # Epoch seconds.
    since: int | None = None
    # Start and length in seconds of the hours in which it applies, which may pass midnight UTC.
    daily: tuple[int, int] | None = None
    # A long prompt moves the whole call to a dearer tier.
    above_input_tokens: int | None = None

    @property
    def amounts(self) -> tuple[float, ...]:
        """Per million uncached, output, read, written and one-hour tokens, or calls."""
        of_tokens = self.input, self.output, self.cache_read, self.cache_write, self.hour_surcharge
        return *of_tokens, self.per_call * TOKENS_PER_RATE

    def applies(self, at: float, input_tokens: int) -> bool:
        return (
            (self.since is None or at >= self.since)
            and (self.daily is None or (at - self.daily[0]) % SECONDS_PER_DAY < self.daily[1])
            and (self.above_input_tokens is None or input_tokens > self.above_input_tokens)
        )

    def charge(self, call: Call) -> float:
        per_million = (
            max(call.input - call.cache_read - call.cache_write, 0) * self.input
            + call.output * self.output
            + call.cache_read * self.cache_read
            + call.cache_write * self.cache_write
            + call.cache_write_1h * self.hour_surcharge
        )
        return per_million / TOKENS_PER_RATE + self.per_call


@dataclass(frozen=True, slots=True)
class Tariff:
    model: str
    # Empty for one of the operator's own prices.
    provider: str
    # The first that applies is charged, and the last always applies.
    rates: tuple[Rate, ...]

    def rate_for(self, at: float, input_tokens: int) -> Rate:
        for rate in self.rates:
            if rate.applies(at, input_tokens):
                break
        return rate
