"""Finds a model call that two instrumentors recorded, as spans that are not parent and child."""

from collections import deque
from datetime import timedelta
from operator import attrgetter

from tracewatch_analytics.prices.names import plainest
from tracewatch_analytics.traces.trace import Span

# Two instrumentors read different clocks, and some round to milliseconds.
CLOCK_TOLERANCE = timedelta(milliseconds=5)
# Bounds the work on a trace with thousands of parallel calls.
MAX_COMPARED = 64


def without_duplicate_calls(calls: list[Span]) -> list[Span]:
    """Of two records of one call, the one with usage stays, or else the one nearer the provider."""
    if len({(call.scope, call.name) for call in calls}) < 2:
        return calls
    dropped = set()
    unpaired: deque[Span] = deque(maxlen=MAX_COMPARED)
    for call in sorted(calls, key=attrgetter("started_at", "id")):
        twin = next((other for other in unpaired if _are_one_call(other, call)), None)
        if twin is None:
            unpaired.append(call)
        else:
            unpaired.remove(twin)
            dropped.add(call.id if twin.usage and not call.usage else twin.id)
    return [call for call in calls if call.id not in dropped]


def _are_one_call(first: Span, second: Span) -> bool:
    """One instrumentor never records a call twice, so its parallel calls all count."""
    if not (first.ended_at and second.ended_at) or first.ended_at <= second.started_at:
        return False
    if (first.scope, first.name) == (second.scope, second.name):
        return False
    is_nested = (
        second.ended_at <= first.ended_at + CLOCK_TOLERANCE
        or second.started_at <= first.started_at + CLOCK_TOLERANCE
    )
    if not is_nested or plainest(first.model or "") != plainest(second.model or ""):
        return False
    ids = [(span.attributes or {}).get("gen_ai.response.id") for span in (first, second)]
    if all(ids):
        return bool(ids[0] == ids[1])
    if first.usage and second.usage:
        counts = attrgetter("input_tokens", "output_tokens")
        return counts(first.usage) == counts(second.usage) and _may_differ_in_source(first, second)
    durations = sorted(span.duration_ms or 0 for span in (first, second))
    return first.scope != second.scope and durations[0] > durations[1] / 2


def _may_differ_in_source(first: Span, second: Span) -> bool:
    """Siblings from one instrumentor are separate steps, whatever they are called."""
    return first.scope != second.scope or first.parent_id != second.parent_id
