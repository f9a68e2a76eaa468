"""Shapes counts into summaries and their charts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.judge_pb2 import JudgeStatus
from tracewatch.monitors.v1 import results_pb2 as pb
from tracewatch_monitors.results.counters import DAY, HOURS_A_DAY, Counts, Deployment, count_by_day
from tracewatch_monitors.results.windows import Window, bucket_of, date_of
from tracewatch_monitors.store import AnyRow
from tracewatch_monitors.tables import counters, deployments

# Shared by the monitors of one answer, though each may always have a year of days.
MAX_BUCKETS = 30_000
BUCKETS_ALWAYS_ALLOWED = 370
MAX_RELEASE_MARKS = 100


async def summarize(
    connection: AsyncConnection,
    monitor_keys: Sequence[int],
    window: Window,
    granularity: pb.Granularity.ValueType,
    only: Deployment | None = None,
) -> list[pb.Summary]:
    granularity = granularity or pb.GRANULARITY_DAY
    allowed = max(MAX_BUCKETS // max(len(monitor_keys), 1), BUCKETS_ALWAYS_ALLOWED)
    dates = {day: date_of(day).isoformat() for day in window.buckets(granularity, allowed)}
    found = await count_by_day(connection, monitor_keys, window.start, window.end, only)
    return [_summary(found[key], window, granularity, dates) for key in monitor_keys]


async def chart_marks(
    connection: AsyncConnection,
    monitor: AnyRow,
    window: Window,
    granularity: pb.Granularity.ValueType,
) -> list[pb.ChartMark]:
    days = range(window.start // DAY, (window.end - 1) // DAY + 1)
    first_day = func.min(counters.c.slot)
    releases = await connection.execute(
        select(first_day, deployments.c.release)
        .join_from(counters, deployments, counters.c.deployment_key == deployments.c.key)
        .where(counters.c.monitor_key == monitor.key, counters.c.hours == HOURS_A_DAY)
        .where(counters.c.seen > 0, deployments.c.release != "")
        .group_by(deployments.c.release)
        .having(first_day >= days.start, first_day < days.stop)
        .order_by(first_day.desc(), deployments.c.release.desc())
        .limit(MAX_RELEASE_MARKS)
    )
    marks = [(day, pb.ChartMark.KIND_RELEASE, name) for day, name in reversed(releases.all())]
    # The first version took over from nothing, so it explains no step.
    marks += [
        (day, pb.ChartMark.KIND_JUDGE_VERSION, str(judge.version))
        for judge in JudgeStatus.FromString(monitor.judge).versions
        if judge.version > 1 and (day := judge.published_at.ToMicroseconds() // DAY) in days
    ]
    return [
        pb.ChartMark(kind=kind, label=label, date=date_of(bucket_of(day, granularity)).isoformat())
        for day, kind, label in sorted(marks, key=lambda mark: mark[0])
    ]


def _summary(
    by_day: Mapping[int, Counts],
    window: Window,
    granularity: pb.Granularity.ValueType,
    dates: Mapping[int, str],
) -> pb.Summary:
    total = Counts()
    by_bucket: defaultdict[int, Counts] = defaultdict(Counts)
    for day, counts in by_day.items():
        bucket = bucket_of(day, granularity)
        by_bucket[bucket] = by_bucket[bucket].plus(counts)
        total = total.plus(counts)
    summary = pb.Summary(
        **_count_fields(total),
        unreadable_count=total.unreadable,
        unreadable_share=_share(total.unreadable, total.seen),
        granularity=granularity,
    )
    summary.start.FromMicroseconds(window.start)
    summary.end.FromMicroseconds(window.end)
    for bucket, date in dates.items():
        summary.series.add(date=date, **_count_fields(by_bucket[bucket]))
    return summary


def _count_fields(counts: Counts) -> dict[str, Any]:
    return {
        "traces_seen": counts.seen,
        "fit_count": counts.fits,
        "occurrence_count": counts.occurrences,
        "suspected_count": counts.suspected,
        "rate": _share(counts.fits, counts.seen),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
