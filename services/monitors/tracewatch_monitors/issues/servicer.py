from tracewatch.issues.v1 import issues_pb2 as pb
from tracewatch.issues.v1.issues_pb2_grpc import IssueServiceServicer
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context
from tracewatch_common.paging import page_size, read_cursor, split_page
from tracewatch_monitors.issues import reading
from tracewatch_monitors.issues.lifecycle import update_issue
from tracewatch_monitors.monitors.lookup import find_monitor
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.store import Store
from tracewatch_monitors.tables import issues, monitors


class IssueServicer(IssueServiceServicer):
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._peers = peers

    async def ListIssues(
        self, request: pb.ListIssuesRequest, context: Context
    ) -> pb.ListIssuesResponse:
        limit, offset = _limit_and_offset(request)
        query = reading.issues_where(monitors.c.project_id == request.project_id, request.status)
        ordered = query.order_by(issues.c.last_seen_at.desc(), issues.c.key.desc())
        async with self._store.read() as connection:
            total = await reading.count_rows(connection, query)
            rows = await connection.execute(ordered.limit(limit).offset(offset))
        return pb.ListIssuesResponse(
            issues=map(reading.issue_to_message, rows),
            total=total,
            limit=limit,
            offset=offset,
            has_more=offset + limit < total,
        )

    async def ListMonitorIssues(
        self, request: pb.ListMonitorIssuesRequest, context: Context
    ) -> pb.ListMonitorIssuesResponse:
        size = page_size(request)
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
            query = reading.issues_where(issues.c.monitor_key == monitor.key, request.status)
            if (before := read_cursor(request.cursor, int)) is not None:
                query = query.where(issues.c.key < before)
            rows = await connection.execute(query.order_by(issues.c.key.desc()).limit(size + 1))
        page, next_cursor = split_page(rows.all(), size, lambda row: row.key)
        return pb.ListMonitorIssuesResponse(
            issues=map(reading.issue_to_message, page), next_cursor=next_cursor
        )

    async def GetIssue(self, request: pb.GetIssueRequest, context: Context) -> pb.GetIssueResponse:
        async with self._store.read() as connection:
            issue = await reading.find_issue(connection, request)
        return pb.GetIssueResponse(issue=reading.issue_to_message(issue))

    async def ListOccurrences(
        self, request: pb.ListOccurrencesRequest, context: Context
    ) -> pb.ListOccurrencesResponse:
        limit, offset = _limit_and_offset(request)
        async with self._store.read() as connection:
            issue = await reading.find_issue(connection, request)
            rows = await reading.read_occurrences(connection, issue.key, limit, offset)
        trace_ids = (row.trace_id for row in rows)
        retained = await self._peers.retained_traces(issue.project_id, trace_ids)
        return pb.ListOccurrencesResponse(
            occurrences=[
                reading.occurrence_to_message(row, issue, row.trace_id in retained) for row in rows
            ],
            total=issue.occurrence_count,
            limit=limit,
            offset=offset,
            has_more=offset + limit < issue.occurrence_count,
        )

    async def UpdateIssue(
        self, request: pb.UpdateIssueRequest, context: Context
    ) -> pb.UpdateIssueResponse:
        async with self._store.write() as write:
            await update_issue(write, request)
        return pb.UpdateIssueResponse()


def _limit_and_offset(request: pb.ListIssuesRequest | pb.ListOccurrencesRequest) -> tuple[int, int]:
    if request.offset < 0:
        raise InvalidInput("offset must not be negative")
    return page_size(request), request.offset
