"""Reads times as senders really write them. What could mean two times is not read."""

import calendar
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from tracewatch_common.clock import from_microseconds, parse_time

EARLIEST_TIME = parse_time("1970-01-01")
LATEST_TIME = parse_time("2100-01-01")
LATEST_SECOND = int(LATEST_TIME.timestamp())
# A number that gives an earlier time is more likely a date's digits, or counts from another day.
EARLIEST_LIKELY_TIME = parse_time("1980-01-01")

MAX_TIME_CHARACTERS = 100
# Eight digits are ISO 8601's compact date.
_NUMBER = re.compile(r"[0-9]{9,19}(\.[0-9]+)?")
# A zone's name may follow its offset. Alone it is not read: CST and IST each name several zones.
_WITH_ZONE = re.compile(
    r"(?P<local>.*?:\d\d(?:[.,]\d+)?(?: ?[AP]M)?) ?(?:UTC|GMT|Z|(?:UTC|GMT)?"
    r"(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?(?: [A-Z]+| ?\(.*\)|\[.*\])?)"
)
_CLOCK = r"(?:(?:,? |T)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)(?: ?(?P<half>[AP])M)?)?"
_WEEKDAY = r"(?:[A-Z]{3,9},? )?"
# Only those in which the day cannot be taken for the month.
_LAYOUTS = [
    re.compile(date + _CLOCK)
    for date in (
        r"(?P<year>\d{4})[/-](?P<month>\d\d?)[/-](?P<day>\d\d?)",
        _WEEKDAY + r"(?P<day>\d\d?)[ -](?P<month>[A-Z]{3,9})[ -](?P<year>\d{4})",
        _WEEKDAY + r"(?P<month>[A-Z]{3,9}) (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_MONTHS = {
    name.upper(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
}


def read_time(value: Any) -> datetime | None:
    """A date and time, or a number of seconds, milliseconds, microseconds or nanoseconds."""
    if type(value) in (int, float):
        return _from_number(value)
    if type(value) is not str or len(text := value.strip().upper()) > MAX_TIME_CHARACTERS:
        return None
    if _NUMBER.fullmatch(text):
        moment = _from_number(Decimal(text))
        return moment if moment and moment >= EARLIEST_LIKELY_TIME else None
    try:
        moment = parse_time(text)
    except ValueError:
        moment = _from_other_text(text)
    return moment if moment and EARLIEST_TIME <= moment < LATEST_TIME else None


def _from_number(number: float | Decimal) -> datetime | None:
    for per_second in (1, 10**3, 10**6, 10**9):
        if 0 < number < LATEST_SECOND * per_second:
            return from_microseconds(int(number * 10**6 // per_second))
    return None


def _from_other_text(text: str) -> datetime | None:
    offset = ""
    if zoned := _WITH_ZONE.fullmatch(text):
        text = zoned["local"]
        if zoned["sign"]:
            offset = f"{zoned['sign']}{zoned['hours']:0>2}:{zoned['minutes'] or '00'}"
    try:
        return parse_time(_as_iso(text) + offset)
    except ValueError:
        return None


def _as_iso(text: str) -> str:
    for layout in _LAYOUTS:
        if found := layout.fullmatch(text):
            hour = int(found["hour"] or 0)
            if found["half"]:
                hour = hour % 12 + 12 * (found["half"] == "P")
            month = _MONTHS.get(found["month"], found["month"])
            return f"{found['year']}-{month:0>2}-{found['day']:0>2}T{hour:02}{found['rest'] or ''}"
    return text
