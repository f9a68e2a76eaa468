"""Reads times as senders really write them."""

from datetime import datetime
from typing import Any

from tracewatch_common.clock import from_microseconds, parse_time

EARLIEST_TIME = parse_time("1970-01-01")
LATEST_TIME = parse_time("2100-01-01")
LATEST_SECOND = int(LATEST_TIME.timestamp())


def read_time(value: Any) -> datetime | None:
    """ISO 8601, or a number of seconds, milliseconds, microseconds or nanoseconds since 1970."""
    if type(value) is str:
        try:
            moment = parse_time(value.strip().upper())
        except ValueError:
            return None
        return moment if EARLIEST_TIME <= moment < LATEST_TIME else None
    if type(value) in (int, float):
        for per_second in (1, 10**3, 10**6, 10**9):
            if 0 < value < LATEST_SECOND * per_second:
                return from_microseconds(int(value * 10**6 // per_second))
    return None
