"""Token counts with one meaning, whichever way a provider reported them."""

from collections.abc import Mapping
from typing import Any

from tracewatch_analytics.ingest.values import read_count
from tracewatch_analytics.traces.trace import Usage

_COUNTS = frozenset(Usage.__struct_fields__)


def read_usage(reported: Mapping[str, Any]) -> Usage | None:
    """`reported` has the keys of `Usage`, and perhaps `total_tokens`. None means no usage."""
    if _COUNTS.isdisjoint(reported):
        return None
    given = read_count(reported.get("input_tokens"))
    produced = read_count(reported.get("output_tokens"))
    cache_read = read_count(reported.get("cache_read_input_tokens"))
    cache_write = read_count(reported.get("cache_creation_input_tokens"))
    reasoning = read_count(reported.get("reasoning_output_tokens"))
    cached = (cache_read or 0) + (cache_write or 0)

    if cached or reasoning:
        # A part is left out if it is larger than its whole, or if the total has room for it.
        total = read_count(reported.get("total_tokens"))
        surplus = (total or 0) - (given or 0) - (produced or 0)
        both = surplus == cached + (reasoning or 0)
        if cached and (cached > (given or 0) or both or surplus == cached):
            given = (given or 0) + cached
            surplus -= cached
        if reasoning and (reasoning > (produced or 0) or surplus == reasoning):
            produced = (produced or 0) + reasoning

    if given is None and produced is None:
        return None
    return Usage(given, produced, cache_read, cache_write, reasoning)
