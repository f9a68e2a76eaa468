"""Changes to an OpenTelemetry trace that need all of its spans."""

from collections.abc import Sequence
from typing import Any

from tracewatch_cli.importing.parts import Row, dig, first_given

AGENT = "gen_ai.agent.name"
START_KEYS = ("startTimeUnixNano", "start_time_unix_nano")
# The two flags that say that a span's parent is known to be remote.
PARENT_IS_REMOTE = 0x300


def mark_root(spans: Sequence[Row]) -> str | None:
    """Without a root, the server would wait for spans that never come. Gives any warning."""
    tops = _tops(spans)
    if any("parentSpanId" not in span for span in tops):
        return None
    if len({span["spanId"] for span in tops}) != 1:
        return "a trace's root span is in none of the files, so it is listed only after a wait"
    for span in tops:
        span["flags"] = int(span.get("flags") or 0) | PARENT_IS_REMOTE
    return "a trace's outermost span has a parent that is in none of the files, and is its root"


def fill_starts(spans: Sequence[Row]) -> None:
    """A root without a start would move the whole trace to the moment of its import."""
    earliest = min(filter(None, map(_start, spans)), default=None)
    for span in spans:
        if earliest and not first_given(span, *START_KEYS):
            span["startTimeUnixNano"] = earliest


def rename_agent(parts: Sequence[Row], spans: Sequence[Row], agent: str) -> None:
    """A span's name for the agent beats the resource's. Sub-agents keep their own."""
    value = {"stringValue": agent}
    for part in parts:
        resource = part["resource"] or {}
        others = [pair for pair in resource.get("attributes") or () if pair.get("key") != AGENT]
        part["resource"] = resource | {"attributes": [*others, {"key": AGENT, "value": value}]}
    naming = [
        pair
        for span in _outermost_first(spans)
        for pair in span.get("attributes") or ()
        if pair.get("key") == AGENT and _text_of(pair)
    ]
    outermost = naming and _text_of(naming[0])
    for pair in naming:
        if _text_of(pair) == outermost:
            pair["value"] = value


def _text_of(pair: Row) -> Any:
    return dig(pair, "value", "stringValue") or dig(pair, "value", "string_value")


def _tops(spans: Sequence[Row]) -> list[Row]:
    ids = {span["spanId"] for span in spans}
    return [span for span in spans if span.get("parentSpanId") not in ids]


def _outermost_first(spans: Sequence[Row]) -> list[Row]:
    children: dict[str | None, list[Row]] = {}
    for span in spans:
        children.setdefault(span.get("parentSpanId"), []).append(span)
    ordered: list[Row] = []
    level = _tops(spans)
    while level:
        ordered += sorted(level, key=_start)
        level = [child for span in level for child in children.pop(span["spanId"], ())]
    return ordered


def _start(span: Row) -> int:
    """0 for none. What is wrong with any other, the server says."""
    try:
        return int(first_given(span, *START_KEYS) or 0)
    except (TypeError, ValueError, OverflowError):
        return 0
