"""Orders the steps of a trace by times that are still as their exporter wrote them."""

from collections.abc import Iterable
from typing import Any

from tracewatch_analytics.ingest.times import LATEST_TIME, read_time
from tracewatch_cli.importing.parts import Row


def in_order(steps: Iterable[Row], key: str) -> list[Row]:
    return sorted(steps, key=lambda step: read_time(step.get(key)) or LATEST_TIME)


def earliest(steps: Iterable[Row], key: str) -> Any:
    return min(_times(steps, key), default=None)


def latest(steps: Iterable[Row], key: str) -> Any:
    return max(_times(steps, key), default=None)


def _times(steps: Iterable[Row], key: str) -> list[str]:
    moments = (read_time(step.get(key)) for step in steps)
    return [moment.isoformat(timespec="microseconds") for moment in moments if moment]
