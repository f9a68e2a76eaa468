"""An issue's status and flag."""

from sqlalchemy import update

from tracewatch.analytics.v1 import events_pb2 as events
from tracewatch.issues.v1 import issues_pb2 as pb
from tracewatch_common.errors import InvalidInput
from tracewatch_monitors.issues.changes import record_change
from tracewatch_monitors.issues.reading import find_issue
from tracewatch_monitors.monitors.lookup import lock_monitor
from tracewatch_monitors.store import AnyRow, Write
from tracewatch_monitors.tables import issues

EVENT_ON_ENTERING = {
    pb.ISSUE_STATUS_OPEN: events.EVENT_KIND_ISSUE_REOPENED,
    pb.ISSUE_STATUS_IN_PROGRESS: events.EVENT_KIND_ISSUE_REVIEW_STARTED,
    pb.ISSUE_STATUS_RESOLVED: events.EVENT_KIND_ISSUE_RESOLVED,
    pb.ISSUE_STATUS_DISMISSED: events.EVENT_KIND_ISSUE_DISMISSED,
}


async def update_issue(write: Write, request: pb.UpdateIssueRequest) -> None:
    if not request.status and not request.HasField("flagged"):
        raise InvalidInput("Send status or flagged")
    if not request.status and (request.reason or request.detail):
        raise InvalidInput("reason and detail go with a status")
    await lock_monitor(write, await find_issue(write.connection, request))
    issue = await find_issue(write.connection, request)
    if request.status and request.status != issue.status:
        await set_status(write, issue, request.status, request.reason, request.detail)
    if request.HasField("flagged") and request.flagged != issue.flagged:
        await _set_flag(write, issue, request.flagged)


async def set_status(
    write: Write,
    issue: AnyRow,
    status: pb.IssueStatus.ValueType,
    reason: str = "",
    detail: str = "",
) -> None:
    await write.connection.execute(
        update(issues)
        .where(issues.c.key == issue.key)
        .values(
            status=status, status_changed_at=write.now, reason=reason or None, detail=detail or None
        )
    )
    # An issue that is put down again was never closed, so nothing reopens.
    if (issue.status, status) != (pb.ISSUE_STATUS_IN_PROGRESS, pb.ISSUE_STATUS_OPEN):
        await record_change(write, issue.key, EVENT_ON_ENTERING[status])


async def _set_flag(write: Write, issue: AnyRow, flagged: bool) -> None:
    await write.connection.execute(
        update(issues).where(issues.c.key == issue.key).values(flagged=flagged)
    )
    kind = events.EVENT_KIND_ISSUE_FLAGGED if flagged else events.EVENT_KIND_ISSUE_UNFLAGGED
    await record_change(write, issue.key, kind)
