"""The time that a page shows: the last so many UTC days, today included."""

from datetime import timedelta
from typing import NamedTuple

from tracewatch_common.clock import utc_now
from tracewatch_gateway.dashboard.visit import Visit

# The first is the default. Analytics keeps 90 days, and a monitor's counts outlive that.
DAYS = ("30", "1", "7", "90")
MONITOR_DAYS = (*DAYS, "365")
NAMES = {"1": "Today", "365": "1y"}
GRANULARITIES = ("day", "week", "month")


class Period(NamedTuple):
    days: str
    # Each number of days on offer, with how it reads.
    choices: dict[str, str]
    start: str
    end: str
    granularity: str


def chosen_period(visit: Visit, choices: tuple[str, ...] = DAYS) -> Period:
    days = visit.choice("days", *choices)
    end = utc_now().date() + timedelta(days=1)
    start = end - timedelta(days=int(days))
    return Period(
        days=days,
        choices={each: NAMES.get(each, f"{each}d") for each in sorted(choices, key=int)},
        start=f"{start}T00:00:00Z",
        end=f"{end}T00:00:00Z",
        granularity=visit.choice("by", *GRANULARITIES),
    )
