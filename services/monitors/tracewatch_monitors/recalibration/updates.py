"""Pulls the learning service's news, commits it, and only then confirms it.

News that was not confirmed comes again, so either service may die at any step. A run reads
`succeeded` only after the confirmation, by when its feedback has left the list.
"""

from typing import Any

from sqlalchemy import select, update

from tracewatch.analytics.v1.events_pb2 import EVENT_KIND_JUDGE_PUBLISHED, ReportedEvent
from tracewatch.learning.v1.judge_pb2 import JudgeStatus
from tracewatch.learning.v1.learning_pb2 import (
    ConfirmUpdateRequest,
    MonitorUpdate,
    PullUpdatesRequest,
)
from tracewatch_common.clock import from_timestamp
from tracewatch_monitors.events import report
from tracewatch_monitors.feedback.corrections import consume_corrections
from tracewatch_monitors.judging.feed import agent_of
from tracewatch_monitors.judging.turns import Turns
from tracewatch_monitors.peers import LONG_POLL_SECONDS, Peers
from tracewatch_monitors.recalibration.suggestions import offer_suggestions
from tracewatch_monitors.store import AnyRow, Store, Write
from tracewatch_monitors.tables import monitors


async def pull_updates(store: Store, peers: Peers, turns: Turns) -> None:
    pulled = await peers.learning.PullUpdates(PullUpdatesRequest(wait_seconds=LONG_POLL_SECONDS))
    for news in pulled.updates:
        async with store.write() as write:
            locked = select(monitors).where(monitors.c.id == news.monitor_id).with_for_update()
            monitor = (await write.connection.execute(locked)).first()
            if monitor and news.sequence > monitor.update_sequence:
                await _apply(write, monitor, news)
        if monitor:
            turns.request(agent_of(monitor))
        await peers.learning.ConfirmUpdate(
            ConfirmUpdateRequest(monitor_id=news.monitor_id, sequence=news.sequence)
        )


async def _apply(write: Write, monitor: AnyRow, news: MonitorUpdate) -> None:
    status, outcome = news.status, news.outcome
    values: dict[str, Any] = {
        "update_sequence": news.sequence,
        "judge": status.SerializeToString(),
        "judge_version": status.version,
    }
    if status.error:
        values |= {"last_error": status.error, "last_error_at": write.now}
    elif monitor.last_error == JudgeStatus.FromString(monitor.judge).error:
        values |= {"last_error": None, "last_error_at": None}
    if outcome.run_id and outcome.run_id != monitor.last_run_id:
        await consume_corrections(write, monitor, outcome.used_revisions.values())
        await offer_suggestions(write, monitor, outcome)
        values["last_run_id"] = outcome.run_id
        values["feedback_consumed_through"] = from_timestamp(outcome.started_at)
    await _report_new_judges(write, monitor, status)
    await write.connection.execute(
        update(monitors).where(monitors.c.key == monitor.key).values(values)
    )


async def _report_new_judges(write: Write, monitor: AnyRow, status: JudgeStatus) -> None:
    for judge in status.versions:
        if judge.version > monitor.judge_version:
            event = ReportedEvent(
                id=f"judge:{monitor.id}:{judge.version}",
                project_id=monitor.project_id,
                kind=EVENT_KIND_JUDGE_PUBLISHED,
                occurred_at=judge.published_at,
            )
            await report(write, event)
