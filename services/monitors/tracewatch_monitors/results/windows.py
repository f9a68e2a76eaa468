"""A window of time, and the buckets that chart it."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from tracewatch.monitors.v1.results_pb2 import GRANULARITY_MONTH, GRANULARITY_WEEK, Granularity
from tracewatch_common.clock import EPOCH, to_microseconds
from tracewatch_common.errors import InvalidInput
from tracewatch_monitors.results.counters import DAY

DEFAULT_LENGTH = 30 * DAY
# Days are numbered from 1970-01-01, a Thursday.
FIRST_DAY = date.min.toordinal() - EPOCH.toordinal()
DAYS_FROM_SUNDAY_TO_THURSDAY = 4


@dataclass(frozen=True)
class Window:
    """`[start, end)` in microseconds since 1970."""

    start: int
    end: int

    def buckets(self, granularity: Granularity.ValueType, at_most: int) -> list[int]:
        """The first day of each bucket that the window touches."""
        first_days: list[int] = []
        day = (self.end - 1) // DAY
        while self.start < self.end and day >= self.start // DAY:
            if len(first_days) == at_most:
                raise InvalidInput(
                    f"The window spans more than {at_most:,} buckets: "
                    "shorten it or choose a wider granularity"
                )
            first_days.append(bucket_of(day, granularity))
            day = first_days[-1] - 1
        return first_days[::-1]


def read_window(request: Any, now: datetime) -> Window:
    end = request.end.ToMicroseconds() if request.HasField("end") else to_microseconds(now)
    if not request.HasField("start"):
        return Window(max(end - DEFAULT_LENGTH, FIRST_DAY * DAY), end)
    if request.start.ToMicroseconds() > end:
        raise InvalidInput("start must not be after end")
    return Window(request.start.ToMicroseconds(), end)


def bucket_of(day: int, granularity: Granularity.ValueType) -> int:
    if granularity == GRANULARITY_WEEK:
        return max(day - (day + DAYS_FROM_SUNDAY_TO_THURSDAY) % 7, FIRST_DAY)
    if granularity == GRANULARITY_MONTH:
        return day - date_of(day).day + 1
    return day


def date_of(day: int) -> date:
    return date.fromordinal(EPOCH.toordinal() + day)
