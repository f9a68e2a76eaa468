"""Reads issues and their occurrences."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.issues.v1 import issues_pb2 as pb
from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch_common.access.callers import current_caller
from tracewatch_common.clock import from_microseconds, to_timestamp
from tracewatch_common.errors import NotFound
from tracewatch_monitors.monitors.lookup import LIVE
from tracewatch_monitors.results.pairs import of_result
from tracewatch_monitors.store import AnyRow
from tracewatch_monitors.tables import OCCURRING, explanations, issues, monitors, results, traces

ISSUES = (
    select(
        issues,
        monitors.c.project_id,
        monitors.c.agent_name,
        monitors.c.issue_phrasing,
        monitors.c.caught_up,
        monitors.c.id.label("monitor_id"),
        monitors.c.name.label("monitor_name"),
    )
    .join_from(issues, monitors)
    .where(LIVE)
)

IssueRequest = pb.GetIssueRequest | pb.ListOccurrencesRequest | pb.UpdateIssueRequest


def issues_where(
    condition: ColumnElement[bool], status: pb.IssueStatus.ValueType
) -> Select[*tuple[object, ...]]:
    return ISSUES.where(condition, *([issues.c.status == status] if status else []))


async def count_rows(connection: AsyncConnection, query: Select[*tuple[object, ...]]) -> int:
    return (await connection.execute(query.with_only_columns(func.count()))).scalar_one()


async def find_issue(connection: AsyncConnection, request: IssueRequest) -> AnyRow:
    issue = (await connection.execute(ISSUES.where(issues.c.id == request.issue_id))).first()
    if (
        issue is None
        or not current_caller.get().can_open(issue.project_id)
        or request.project_id not in ("", issue.project_id)
    ):
        raise NotFound("Issue not found")
    return issue


async def read_occurrences(
    connection: AsyncConnection, issue_key: int, limit: int, offset: int
) -> Sequence[AnyRow]:
    rows = await connection.execute(
        select(results.c.started_at, traces.c.trace_id, explanations.c.verdict)
        .join_from(results, traces, traces.c.key == results.c.trace_key)
        .outerjoin(explanations, of_result(explanations))
        .where(results.c.issue_key == issue_key, OCCURRING)
        .order_by(results.c.started_at.desc(), results.c.trace_key.desc())
        .limit(limit)
        .offset(offset)
    )
    return rows.all()


def issue_to_message(row: AnyRow) -> pb.Issue:
    """Takes a row of ISSUES."""
    return pb.Issue(
        id=row.id,
        project_id=row.project_id,
        monitor_id=row.monitor_id,
        monitor_name=row.monitor_name,
        agent_name=row.agent_name,
        issue_phrasing=row.issue_phrasing,
        name=row.name,
        status=row.status,
        status_changed_at=to_timestamp(row.status_changed_at),
        reason=row.reason,
        detail=row.detail,
        flagged=row.flagged,
        first_seen_at=to_timestamp(from_microseconds(row.first_seen_at)),
        last_seen_at=to_timestamp(from_microseconds(row.last_seen_at)),
        occurrence_count=row.occurrence_count,
        trace_count=row.occurrence_count,
        created_at=to_timestamp(row.created_at),
    )


def occurrence_to_message(row: AnyRow, issue: AnyRow, retained: bool) -> pb.Occurrence:
    fault = Verdict.FromString(row.verdict if retained and row.verdict else b"").fault
    span_ids = [citation.span_id for citation in fault.citations if citation.span_id]
    return pb.Occurrence(
        trace_id=row.trace_id,
        started_at=to_timestamp(from_microseconds(row.started_at)),
        retained=retained,
        title=fault.title or issue.name,
        rationale=fault.rationale,
        citations=fault.citations,
        evidence_span_ids=dict.fromkeys(span_ids),
    )
