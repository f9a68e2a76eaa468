"""Counts results by hour and by day, so that no window needs more than two hours of them read."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from operator import add
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    CompoundSelect,
    Table,
    bindparam,
    cast,
    func,
    or_,
    select,
    union_all,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_monitors.results.standing import Change, Standing
from tracewatch_monitors.store import bulk_upsert
from tracewatch_monitors.tables import counters, deployments, results

HOUR = 3_600_000_000
HOURS_A_DAY = 24
DAY = HOURS_A_DAY * HOUR


class Counts(NamedTuple):
    seen: int = 0
    fits: int = 0
    suspected: int = 0
    occurrences: int = 0
    unreadable: int = 0

    def plus(self, other: Iterable[int]) -> "Counts":
        return Counts._make(map(add, self, other))


@dataclass(frozen=True)
class Deployment:
    """Narrows counts to a project's release, environment or both."""

    project_id: str
    release: str | None
    environment: str | None


_add = bulk_upsert(
    counters,
    lambda insert: insert.on_conflict_do_update(
        index_elements=counters.primary_key,
        set_={name: counters.c[name] + insert.excluded[name] for name in Counts._fields},
    ),
)


def _counts_as(standing: Any, unreadable: Any) -> tuple[Any, ...]:
    """Whether a result adds to each field of Counts. Takes values and SQL columns alike."""
    seen = standing >= Standing.SEEN
    return (
        seen,
        standing >= Standing.FIT,
        standing == Standing.SUSPECTED,
        standing == Standing.OCCURRENCE,
        seen & unreadable,
    )


async def update_counters(connection: AsyncConnection, changes: Iterable[Change]) -> None:
    net: Counter[tuple[int, int, int, int, bool]] = Counter()
    for change in changes:
        for result, sign in zip(change, (-1, 1), strict=True):
            if result:
                monitor, _, started_at, deployment, standing, _, unreadable, *_ = result
                net[monitor, started_at // HOUR, deployment, standing, unreadable] += sign
    sums: defaultdict[tuple[int, ...], Counts] = defaultdict(Counts)
    for (monitor, hour, deployment, standing, unreadable), number in net.items():
        counts = [number * counted for counted in _counts_as(standing, unreadable)]
        for hours in (1, HOURS_A_DAY):
            counter = (monitor, hours, hour // hours, deployment)
            sums[counter] = sums[counter].plus(counts)
    await _add(connection, [counter + counts for counter, counts in sums.items() if any(counts)])


async def count_by_day(
    connection: AsyncConnection,
    monitor_keys: Collection[int],
    start: int,
    end: int,
    only: Deployment | None = None,
) -> defaultdict[int, dict[int, Counts]]:
    """Each monitor's counts in `[start, end)` by day. All three count from 1970.

    That is the whole days that begin in the window, plus the rest of the day on which it starts,
    minus the rest of the day on which it ends. When it ends now, that last part is nearly empty.
    """
    values: dict[str, Any] = {"monitor_keys": list(monitor_keys), **(vars(only) if only else {})}
    for edge, moment in (("start", start), ("end", end)):
        next_hour, next_day = -(-moment // HOUR), -(-moment // DAY)
        values |= {
            edge: moment,
            f"{edge}_day": moment // DAY,
            f"{edge}_next_day": next_day,
            f"{edge}_next_hour": next_hour,
            f"{edge}_hour_over": next_hour * HOUR,
            f"{edge}_day_over": next_day * HOURS_A_DAY,
        }
    found: defaultdict[int, dict[int, Counts]] = defaultdict(dict)
    for monitor_key, day, *counts in await connection.execute(_query(only is not None), values):
        found[monitor_key][day] = found[monitor_key].get(day, Counts()).plus(counts)
    return found


@cache
def _query(narrowed: bool) -> CompoundSelect[*tuple[Any, ...]]:
    def part(table: Table, day: Any, sign: int, *conditions: ColumnElement[bool]) -> Any:
        sums: list[ColumnElement[int]]
        if table is counters:
            sums = [cast(func.sum(counters.c[name]), BigInteger) for name in Counts._fields]
        else:
            counted = _counts_as(results.c.standing, results.c.unreadable)
            sums = [func.count().filter(condition) for condition in counted]
        signed = (each * sign for each in sums)
        return (
            select(table.c.monitor_key, day, *signed)
            .where(table.c.monitor_key.in_(bindparam("monitor_keys", expanding=True)), *conditions)
            .where(*([table.c.deployment_key.in_(_deployment_keys())] if narrowed else []))
            .group_by(table.c.monitor_key)
        )

    slot, hours = counters.c.slot, counters.c.hours
    days = _between(slot, "start_next_day", "end_next_day")
    parts = [part(counters, slot, 1, hours == HOURS_A_DAY, days).group_by(slot)]
    for edge, sign in (("start", 1), ("end", -1)):
        day = cast(bindparam(f"{edge}_day"), BigInteger)
        later_hours = _between(slot, f"{edge}_next_hour", f"{edge}_day_over")
        rest_of_hour = _between(results.c.started_at, edge, f"{edge}_hour_over")
        parts += [
            part(counters, day, sign, hours == 1, later_hours),
            part(results, day, sign, rest_of_hour),
        ]
    return union_all(*parts)


def _between(column: ColumnElement[int], first: str, after_last: str) -> ColumnElement[bool]:
    return (column >= bindparam(first)) & (column < bindparam(after_last))


def _deployment_keys() -> Any:
    query = select(deployments.c.key).where(deployments.c.project_id == bindparam("project_id"))
    for column in (deployments.c.release, deployments.c.environment):
        wanted = bindparam(column.name, type_=column.type)
        query = query.where(or_(wanted.is_(None), column == wanted))
    return query
