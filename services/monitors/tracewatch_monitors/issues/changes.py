"""Every change to an issue is recorded here, inside the transaction that makes it."""

from uuid import uuid4

from tracewatch.analytics.v1.events_pb2 import EVENT_KIND_ISSUE_RESOLVED, EventKind, ReportedEvent
from tracewatch_common.clock import to_timestamp
from tracewatch_monitors.alerts.announcing import announce_issue
from tracewatch_monitors.events import report
from tracewatch_monitors.issues.reading import ISSUES
from tracewatch_monitors.store import Write
from tracewatch_monitors.tables import issues


async def record_change(write: Write, issue_key: int, kind: EventKind.ValueType) -> None:
    """Call it once the issue's row is as the change leaves it."""
    issue = (await write.connection.execute(ISSUES.where(issues.c.key == issue_key))).one()
    event = ReportedEvent(
        id=str(uuid4()),
        project_id=issue.project_id,
        kind=kind,
        occurred_at=to_timestamp(write.now),
        issue_created_at=to_timestamp(
            issue.created_at if kind == EVENT_KIND_ISSUE_RESOLVED else None
        ),
    )
    await report(write, event)
    await announce_issue(write, kind, issue)
