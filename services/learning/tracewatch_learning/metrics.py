"""Tells Prometheus how runs go. Every replica reports on all monitors."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from sqlalchemy import func, or_, select

from tracewatch.learning.v1 import runs_pb2 as pb
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_common.metrics import gauge
from tracewatch_learning.tables import runs


@contextmanager
def run_gauges(database: Database, clock: Clock) -> Iterator[None]:
    async def count(status: pb.RunStatus.ValueType) -> float:
        ended = runs.c.finished_at
        is_recent = or_(ended.is_(None), ended > clock() - timedelta(days=1))
        query = select(func.count()).where(runs.c.status == status, is_recent)
        async with database.read() as connection:
            return (await connection.execute(query)).scalar_one()

    running = partial(count, pb.RUN_STATUS_RUNNING)
    succeeded = partial(count, pb.RUN_STATUS_SUCCEEDED)
    failed = partial(count, pb.RUN_STATUS_FAILED)
    with (
        gauge("tracewatch_runs_in_progress", "Runs that hold their monitor's lock", running),
        gauge("tracewatch_runs_succeeded", "Runs that succeeded in the last 24 hours", succeeded),
        gauge("tracewatch_runs_failed", "Runs that failed in the last 24 hours", failed),
    ):
        yield
