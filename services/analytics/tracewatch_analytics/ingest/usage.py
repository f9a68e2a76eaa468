"""Token counts with one meaning, whichever way a provider or an instrumentor reported them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tracewatch_analytics.ingest.values import read_count, read_label, read_number
from tracewatch_analytics.ingest.vocabulary import Names, Vocabulary
from tracewatch_analytics.traces.trace import Usage

# Each is also read in camel case. A dot stands for a nested object, or for itself in an attribute.
SPELLINGS: Names = {
    "input_count": (
        "input_tokens",
        "prompt_tokens",
        "prompt",
        "input",
        "prompt_token_count",
        "tokens",
    ),
    "output_count": (
        *("output_tokens", "completion_tokens", "completion", "output"),
        "candidates_token_count",
    ),
    "total": ("total_tokens", "total", "total_token_count"),
    "cache_read": (
        *("cache_read.input_tokens", "prompt_details.cache_read", "details.cache_read_tokens"),
        *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
        *("input_token_details.cache_read", "input_token_details.cache_read_tokens"),
        *("cache_read_tokens", "cached_input_tokens", "input_cached_tokens", "cached_tokens"),
        *("input_tokens.cached", "prompt_details.cache_input", "cached_content_token_count"),
        *("prompt_cache_hit_tokens", "details.cached_tokens", "prompt_cached_tokens"),
    ),
    "cache_write": (
        *("cache_write.input_tokens", "cache_creation.input_tokens", "prompt_details.cache_write"),
        *("details.cache_write_tokens", "prompt_tokens_details.cache_write_tokens"),
        *("input_token_details.cache_creation", "input_token_details.cache_write_tokens"),
        *("cache_write_tokens", "cache_creation_tokens", "input_tokens.cache_write"),
    ),
    # The names in Anthropic's and Bedrock's answers, where the input leaves these out.
    "anthropic_read": ("cache_read_input_tokens", "details.cache_read_input_tokens"),
    "anthropic_write": (
        *("cache_creation_input_tokens", "cache_write_input_tokens"),
        "details.cache_creation_input_tokens",
    ),
    **{
        f"cache_write_{lifetime}": (
            f"cache_creation_{lifetime}_input_tokens",
            f"cache_creation.ephemeral_{lifetime}_input_tokens",
            f"input_token_details.ephemeral_{lifetime}_input_tokens",
            f"ephemeral_{lifetime}_input_tokens",
            f"prompt_details.cache_write_{lifetime}",
            f"cache_write_{lifetime}_tokens",
        )
        for lifetime in ("5m", "1h")
    },
    "reasoning": (
        *("reasoning.output_tokens", "reasoning_output_tokens", "completion_details.reasoning"),
        *("reasoning_tokens", "details.reasoning_tokens", "experimental.reasoning_tokens"),
        *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"),
        *("output_token_details.reasoning", "output_token_details.reasoning_tokens"),
        *("output_tokens.reasoning", "thoughts_token_count"),
    ),
    # What Gemini's own tools fetched, which its count of the prompt leaves out.
    "fetched": ("tool_use_prompt_token_count",),
    "service_tier": ("service_tier",),
    "cost": ("reported_cost_usd", "cost", "cost_usd", "total_cost"),
}
STANDARD_TIERS = ("", "auto", "default", "standard", "standard_only", "on_demand", "scale")
NAMED_TIERS = ("priority", "flex")
MAX_TIER_CHARACTERS = 20
# An input that only just exceeds its cached tokens includes them: otherwise that is a coincidence.
INCLUSIVE_SHARE = 0.9


def usage_names(*prefixes: str) -> Names:
    """The names of the counts, as attributes that begin with one of `prefixes`."""
    return {
        part: tuple(
            dict.fromkeys(
                prefix + form
                for spelling in spellings
                for prefix in prefixes
                for form in (spelling, re.sub(r"_([a-z])", lambda m: m[1].upper(), spelling))
            )
        )
        for part, spellings in SPELLINGS.items()
    }


_IN_AN_OBJECT = Vocabulary(usage_names(""))


def read_usage(reported: Mapping[str, Any], model: str | None = None) -> Usage | None:
    """Reads a usage object in any provider's words. None means that it holds no usage."""
    return count_usage(usage_parts(reported), model)


def usage_parts(reported: Mapping[str, Any]) -> dict[str, Any]:
    """What a usage object says, under the keys of `SPELLINGS`."""
    return _IN_AN_OBJECT.read(dict(_flatten(reported)))


def count_usage(parts: Mapping[str, Any], model: str | None) -> Usage | None:
    """`parts` has the keys of `SPELLINGS`, and `excludes_cache` if the sender is known to."""
    given, produced = read_count(parts.get("input_count")), read_count(parts.get("output_count"))
    if given is not None and "fetched" in parts:
        given += read_count(parts["fetched"]) or 0
    usage = Usage(given, produced, reasoning_output_tokens=read_count(parts.get("reasoning")))
    _read_cache(usage, parts)
    _add_what_was_left_out(usage, parts, (model or "").lower())
    if "cost" in parts:
        # Senders write 0 for a model whose price they do not know.
        usage.reported_cost_usd = read_number(parts["cost"]) or None
    if type(tier := parts.get("service_tier")) is str and tier.lower() not in STANDARD_TIERS:
        usage.service_tier = read_label(tier.lower()[:MAX_TIER_CHARACTERS])
    known = usage.input_tokens, usage.output_tokens, usage.reported_cost_usd
    return None if known == (None, None, None) else usage


def _read_cache(usage: Usage, parts: Mapping[str, Any]) -> None:
    usage.cache_read_input_tokens = read_count(parts.get("cache_read", parts.get("anthropic_read")))
    written = read_count(parts.get("cache_write", parts.get("anthropic_write")))
    if "cache_write_5m" in parts or "cache_write_1h" in parts:
        for_an_hour = read_count(parts.get("cache_write_1h")) or 0
        by_lifetime = for_an_hour + (read_count(parts.get("cache_write_5m")) or 0)
        written = max(written or 0, by_lifetime)
        usage.cache_creation_1h_input_tokens = for_an_hour or None
    usage.cache_creation_input_tokens = written


def _add_what_was_left_out(usage: Usage, parts: Mapping[str, Any], model: str) -> None:
    """A part is left out if it is larger than its whole, or if the total has room for it."""
    given, produced = usage.input_tokens or 0, usage.output_tokens or 0
    cached, reasoning = usage.cached_tokens, usage.reasoning_output_tokens or 0
    total = read_count(parts.get("total"))
    surplus = (total or 0) - given - produced
    if cached and (
        cached > given
        or surplus in (cached, cached + reasoning)
        or parts.get("excludes_cache")
        or (total is None and _is_anthropics_own(parts, model) and cached < INCLUSIVE_SHARE * given)
    ):
        usage.input_tokens = given + cached
        surplus -= cached
    if reasoning and (reasoning > produced or surplus >= reasoning):
        usage.output_tokens = produced + reasoning
        surplus -= reasoning
    if surplus > 0 and usage.input_tokens is not None and usage.output_tokens is not None:
        # Gemini's and Grok's output leaves out their thinking. Other providers leave out input.
        if "gemini" in model or "grok" in model:
            usage.output_tokens += surplus
        else:
            usage.input_tokens += surplus


def _is_anthropics_own(parts: Mapping[str, Any], model: str) -> bool:
    is_renamed = "cache_read" in parts or "cache_write" in parts
    return not is_renamed and ("claude" in model or "anthropic" in model)


def _flatten(reported: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in reported.items():
        if type(value) is dict:
            yield from _flatten_details(key, value)
        elif key == "cacheDetails" and type(value) is list:
            # Bedrock lists its cache writes by their lifetime.
            for entry in (entry for entry in value if type(entry) is dict):
                yield f"cache_write_{entry.get('ttl')}_tokens", entry.get("inputTokens")
        else:
            yield key, value


def _flatten_details(key: str, details: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """LangChain puts a call's tier before the name of each part, as in `flex_cache_read`."""
    tier = next((tier for tier in NAMED_TIERS if tier in details), None)
    if tier is not None:
        yield "service_tier", tier
    for part, count in details.items():
        yield f"{key}.{part.removeprefix(f'{tier}_')}", count
