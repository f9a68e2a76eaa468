"""Time buckets. SQL groups by a bucket's number, which is quick, and Python names it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from tracewatch_common.clock import EPOCH

DAY = 86_400
# 1970 began four days after a Sunday.
WEEK_SHIFT = 4 * DAY


@dataclass(frozen=True)
class Bucket:
    sql: str
    number_at: Callable[[int], int]
    label: Callable[[int], str]

    def numbers(self, start: int, end_exclusive: int) -> range:
        """Of the buckets that the window touches."""
        return range(self.number_at(start), self.number_at(end_exclusive - 1) + 1)


def _every(seconds: int, shift: int = 0) -> Bucket:
    def label(number: int) -> str:
        begins = EPOCH + timedelta(seconds=number * seconds - shift)
        return f"{begins:%Y-%m-%d %H:%M:%S}" if seconds < DAY else begins.date().isoformat()

    return Bucket(
        f"toUInt32(intDiv(toUInt32(timestamp){f' + {shift}' if shift else ''}, {seconds}))",
        lambda second: (second + shift) // seconds,
        label,
    )


def _month_at(second: int) -> int:
    moment = EPOCH + timedelta(seconds=second)
    return moment.year * 12 + moment.month


def _month_label(number: int) -> str:
    year, month = divmod(number - 1, 12)
    return date(year, month + 1, 1).isoformat()


BUCKETS = {
    "minute": _every(60),
    "hour": _every(3600),
    "day": _every(DAY),
    "week": _every(7 * DAY, WEEK_SHIFT),
    "month": Bucket("toRelativeMonthNum(timestamp)", _month_at, _month_label),
}
