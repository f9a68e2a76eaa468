"""List prices from the genai-prices library. Importing this takes a fifth of a second."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Self, TypeVar

from genai_prices import data_snapshot, types
from pydantic import ValidationError

from tracewatch_analytics.prices.listed_rates import flatten
from tracewatch_analytics.prices.names import spellings
from tracewatch_analytics.prices.tariffs import MAX_RATE, Tariff
from tracewatch_common.errors import InvalidInput

Model = TypeVar("Model")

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
        """Reads the JSON that the library's makers publish, and lays it over the bundled list."""
        try:
            providers = _read_providers(json.loads(content))
            for provider in providers:
                _try_out(provider)
        except (ValueError, TypeError, RecursionError, re.error) as error:
            raise InvalidInput(f"That is not a genai-prices list: {_reason(error)}") from None
        bundled = {each.id: each for each in data_snapshot.get_snapshot().providers}
        for provider in providers:
            bundled[provider.id] = _extend_provider(bundled.get(provider.id), provider)
        return cls(list(bundled.values()), fetched_at, downloaded=True)

    def find(self, model: str, provider: str, service_tier: str) -> Tariff | None:
        # The Vercel AI SDK reports "openai.chat", and OpenTelemetry "aws.bedrock".
        reported = (provider, provider.partition(".")[0].replace("_", "-")) if provider else ()
        for name, prefixes in spellings(model):
            for seller in self._sellers(name, (*reported, *prefixes)):
                listed = seller.find_model(name, all_providers=self._providers)
                if listed and (rates := flatten(listed, service_tier)):
                    return Tariff(listed.id, seller.id, rates)
        return None

    def _sellers(self, model: str, named: Sequence[str]) -> Iterable[types.Provider]:
        """The providers that the call names, and then the model's maker."""
        sellers = [self._provider_named(name) for name in named]
        sellers += [p for p in self._providers if p.model_match and p.model_match.is_match(model)]
        # OpenAI's own pattern misses its embedding and fine-tuned models.
        sellers.append(self._provider_named("openai"))
        return {seller.id: seller for seller in sellers if seller}.values()


def combine(older: bytes, newer: bytes) -> bytes:
    """Two valid lists as one, in which the newer has the last word on each of its models."""
    providers = {each["id"]: each for each in _listed_providers(json.loads(older))}
    for provider in _listed_providers(json.loads(newer)):
        known = providers.get(provider["id"], {})
        models = _overlay(known.get("models", []), provider.get("models", []), itemgetter("id"))
        providers[provider["id"]] = known | provider | {"models": models}
    return json.dumps(list(providers.values())).encode()


def _extend_provider(known: types.Provider | None, newer: types.Provider) -> types.Provider:
    if known is None:
        return newer
    stated = {name: value for name, value in vars(newer).items() if value is not None}
    stated["models"] = _overlay(known.models, newer.models, attrgetter("id"))
    return replace(known, **stated)


def _overlay(older: list[Model], newer: list[Model], id_of: Callable[[Model], str]) -> list[Model]:
    """The first model to match a name wins, so a new one goes first and a known one stays put."""
    changed, known = {id_of(model): model for model in newer}, set(map(id_of, older))
    if known <= changed.keys():
        return newer
    added = [model for model in newer if id_of(model) not in known]
    return added + [changed.get(id_of(model), model) for model in older]


def _listed_providers(published: Any) -> list[Any]:
    match published:
        case {"providers": [*listed]} | [*listed] if listed:
            return listed
    raise ValueError("it lists no providers")


def _read_providers(published: Any) -> list[types.Provider]:
    # Extractors read providers' responses, which we never see.
    bare = [{**entry, "extractors": None} for entry in _listed_providers(published)]
    # The library's only public way in downloads the list itself, and cannot store it.
    return types._providers_from_raw(bare)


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
        tiers = {"", *(tier for each in model.price_variants or () for tier in each.when.values())}
        for rate in (rate for tier in tiers for rate in flatten(model, tier)):
            if not all(0 <= usd <= MAX_RATE for usd in rate.amounts):
                raise ValueError(f"a price of {model.id} is out of range")
