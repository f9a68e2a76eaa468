"""Queues alerts in the transaction of the change that they tell of, so both happen or neither."""

from collections.abc import Iterable

from sqlalchemy import insert

from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.analytics.v1 import events_pb2
from tracewatch_monitors.alerts import messages, outbox
from tracewatch_monitors.alerts.tables import deliveries
from tracewatch_monitors.issues.reading import ISSUES, issue_to_message
from tracewatch_monitors.store import AnyRow, Write
from tracewatch_monitors.tables import issues

ALERTED_CHANGES = {
    events_pb2.EVENT_KIND_ISSUE_CREATED: pb.ALERT_EVENT_ISSUE_CREATED,
    events_pb2.EVENT_KIND_ISSUE_RESOLVED: pb.ALERT_EVENT_ISSUE_RESOLVED,
    events_pb2.EVENT_KIND_ISSUE_DISMISSED: pb.ALERT_EVENT_ISSUE_DISMISSED,
    events_pb2.EVENT_KIND_ISSUE_REOPENED: pb.ALERT_EVENT_ISSUE_REOPENED,
}
COMES_WITH = {pb.ALERT_EVENT_ISSUE_DIGEST: pb.ALERT_EVENT_ISSUE_CREATED}


async def announce_issue(
    write: Write, change: events_pb2.EventKind.ValueType, issue: AnyRow
) -> None:
    """Takes a row of ISSUES."""
    left_to_the_digest = change == events_pb2.EVENT_KIND_ISSUE_CREATED and not issue.caught_up
    if change in ALERTED_CHANGES and not left_to_the_digest:
        alert = messages.about_issue(ALERTED_CHANGES[change], issue_to_message(issue), write.now)
        await announce(write, alert)


async def announce_digests(write: Write, catching_up: Iterable[AnyRow]) -> None:
    """One message for each of these monitors that has only now judged its retained traces."""
    for monitor in catching_up:
        if monitor.caught_up:
            continue
        rows = await write.connection.execute(
            ISSUES.where(issues.c.monitor_key == monitor.key, issues.c.occurrence_count > 0)
        )
        if found := [issue_to_message(row) for row in rows]:
            await announce(write, messages.about_retained_issues(found, write.now))


async def announce(write: Write, alert: messages.Alert) -> None:
    candidates = await write.connection.execute(outbox.destinations_of(alert.project_id))
    chosen = COMES_WITH.get(alert.event, alert.event)
    if rows := [outbox.new_delivery(alert, one) for one in candidates if chosen in one.events]:
        await write.connection.execute(insert(deliveries), rows)
        write.leaves_work_in(deliveries)
