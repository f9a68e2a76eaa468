"""A monitor's rate as a bar chart made of text."""

from collections.abc import Sequence

from tracewatch_cli.output import Row

HEIGHT = 6
EIGHTHS = " ▁▂▃▄▅▆▇█"
NO_TRACES = "·"
AXIS_WIDTH = 8
MAX_BAR_WIDTH = 3


def draw_rates(series: Sequence[Row], width: int) -> list[str]:
    """The newest buckets that fit in `width` columns."""
    room = max(width - AXIS_WIDTH, 1)
    buckets = series[-room:]
    if not any(bucket["traces_seen"] for bucket in buckets):
        return ["No trace has been judged in this window."]
    bar_width = min(room // len(buckets), MAX_BAR_WIDTH)
    top = max(bucket["rate"] or 0 for bucket in buckets) or 1
    lines = []
    for level in reversed(range(HEIGHT)):
        label = {HEIGHT - 1: f"{top:.1%}", 0: "0%"}.get(level, "")
        bars = "".join(_block(bucket["rate"], top, level) * bar_width for bucket in buckets)
        lines.append(f"{label:>{AXIS_WIDTH - 2}} │{bars}".rstrip())
    first, last = buckets[0]["date"], buckets[-1]["date"]
    gap = " " * max(len(buckets) * bar_width - len(first) - len(last), 1)
    return [*lines, " " * AXIS_WIDTH + (first if first == last else first + gap + last)]


def _block(rate: float | None, top: float, level: int) -> str:
    if rate is None:
        return " " if level else NO_TRACES
    # However small a rate is, it must not look like none.
    eighths = max(round(rate / top * HEIGHT * 8), rate > 0)
    return EIGHTHS[min(max(eighths - level * 8, 0), 8)]
