"""A monitor as callers see it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tracewatch.learning.v1.judge_pb2 import JudgeStatus
from tracewatch.monitors.v1 import monitors_pb2 as pb
from tracewatch_common.clock import to_timestamp
from tracewatch_monitors.board import Board, read_board
from tracewatch_monitors.judging.feed import FeedWatcher
from tracewatch_monitors.store import AnyRow, Store

# A service that restarts is back well within this, and is no reason to call a monitor failed.
STALL_TOLERATED = timedelta(minutes=1)


class Describer:
    def __init__(self, store: Store, feed: FeedWatcher) -> None:
        self._store = store
        self._feed = feed

    async def describe(self, monitor: AnyRow) -> pb.Monitor:
        async with self._store.read() as connection:
            board = await read_board(connection, monitor.project_id)
        (message,) = await self.describe_all([monitor], board)
        return message

    async def describe_all(self, monitors: Sequence[AnyRow], board: Board) -> list[pb.Monitor]:
        now = self._store.clock()
        lags = await self._feed.lags(monitors, now)
        return [
            _to_message(monitor, board, lag, now)
            for monitor, lag in zip(monitors, lags, strict=True)
        ]


def _to_message(monitor: AnyRow, board: Board, lag: pb.Lag | None, now: datetime) -> pb.Monitor:
    judge = JudgeStatus.FromString(monitor.judge)
    return pb.Monitor(
        id=monitor.id,
        project_id=monitor.project_id,
        name=monitor.name,
        agent_name=monitor.agent_name,
        kind=monitor.kind,
        template=monitor.template,
        trace_phrasing=monitor.trace_phrasing,
        issue_phrasing=monitor.issue_phrasing,
        group_ids=board.groups_holding(monitor.id),
        status=status_of(monitor, judge, now),
        feedback_consumed_through=to_timestamp(monitor.feedback_consumed_through),
        created_at=to_timestamp(monitor.created_at),
        updated_at=to_timestamp(monitor.updated_at),
        lag=lag,
        last_error=monitor.last_error,
        last_error_at=to_timestamp(monitor.last_error_at),
        last_judged_at=to_timestamp(monitor.last_judged_at),
        skipped_count=monitor.skipped_count,
        judge_status=judge,
    )


def status_of(monitor: AnyRow, judge: JudgeStatus, now: datetime) -> pb.MonitorStatus.ValueType:
    cannot_learn = judge.error and not judge.version
    stalled = monitor.last_error and now - (monitor.stalled_since or now) > STALL_TOLERATED
    if cannot_learn or stalled:
        return pb.MONITOR_STATUS_FAILED
    return pb.MONITOR_STATUS_ACTIVE if monitor.caught_up else pb.MONITOR_STATUS_LEARNING
