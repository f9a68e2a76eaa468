"""Langfuse reports usage as one JSON object, in its own words or in the provider's."""

from typing import Any

from tracewatch_analytics.ingest.conventions import Vocabulary
from tracewatch_analytics.ingest.values import read_count
from tracewatch_analytics.otlp.attributes import unfold_json

_VOCABULARY = Vocabulary(
    {
        "input_tokens": ("input", "input_tokens", "prompt_tokens"),
        "output_tokens": ("output", "output_tokens", "completion_tokens"),
        "total_tokens": ("total", "total_tokens"),
        "cache_read_input_tokens": (
            "cache_read_input_tokens",
            "input_cached_tokens",
            "input_cache_read",
            "prompt_tokens_details.cached_tokens",
            "input_tokens_details.cached_tokens",
        ),
        "cache_creation_input_tokens": ("cache_creation_input_tokens", "input_cache_creation"),
        "reasoning_output_tokens": (
            "output_reasoning_tokens",
            "output_reasoning",
            "completion_tokens_details.reasoning_tokens",
            "output_tokens_details.reasoning_tokens",
        ),
    }
)


def read_usage_details(text: Any) -> dict[str, Any]:
    details = unfold_json(text)
    if not isinstance(details, dict):
        return {}
    nested = {
        f"{key}.{part}": count
        for key, parts in details.items()
        if isinstance(parts, dict)
        for part, count in parts.items()
    }
    counts = _VOCABULARY.read(details | nested)
    if "input" in details:
        # In Langfuse's own words each token is in exactly one count.
        counts.setdefault("total_tokens", sum(read_count(n) or 0 for n in counts.values()))
    return counts
