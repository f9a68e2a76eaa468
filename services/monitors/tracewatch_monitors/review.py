"""Review and previews: learning chooses and judges the traces, and analytics describes them."""

from collections.abc import Sequence

from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch.learning.v1.learning_pb2 import ChooseReviewRequest, PreviewJudgeRequest
from tracewatch.monitors.v1 import review_pb2 as pb
from tracewatch.monitors.v1.results_pb2 import MonitorTrace
from tracewatch.monitors.v1.review_pb2_grpc import ReviewServiceServicer
from tracewatch_common.guard import Context
from tracewatch_common.paging import page_size
from tracewatch_monitors.feedback.outbox import deliver_corrections
from tracewatch_monitors.monitors.drafts import check_draft
from tracewatch_monitors.monitors.lookup import find_monitor
from tracewatch_monitors.peers import JUDGING_DEADLINE_SECONDS, Peers
from tracewatch_monitors.results.fits import to_monitor_trace
from tracewatch_monitors.store import Store

PREVIEWED_TRACES = 20


class ReviewServicer(ReviewServiceServicer):
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._peers = peers

    async def ListReviewTraces(
        self, request: pb.ListReviewTracesRequest, context: Context
    ) -> pb.ListReviewTracesResponse:
        limit = page_size(request)
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
        await deliver_corrections(self._store, self._peers, monitor)
        chosen = await self._peers.learning.ChooseReview(
            ChooseReviewRequest(monitor_id=monitor.id, limit=limit)
        )
        return pb.ListReviewTracesResponse(
            traces=await self._describe(request.project_id, chosen.verdicts)
        )

    async def PreviewMonitor(
        self, request: pb.PreviewMonitorRequest, context: Context
    ) -> pb.PreviewMonitorResponse:
        draft = await check_draft(self._peers, request.project_id, request.monitor)
        trial = PreviewJudgeRequest(
            project_id=request.project_id,
            agent_name=request.monitor.agent_name,
            words=draft.words,
            examples=draft.revisions,
            limit=PREVIEWED_TRACES,
        )
        found = await self._peers.learning.PreviewJudge(trial, timeout=JUDGING_DEADLINE_SECONDS)
        has_rate = found.HasField("rate")
        return pb.PreviewMonitorResponse(
            traces=await self._describe(request.project_id, found.verdicts),
            traces_seen=found.traces_sampled,
            fit_count=found.fit_count,
            rate=found.rate.value if has_rate else None,
            rate_estimate=found.rate if has_rate else None,
            can_only_suspect=found.can_only_suspect,
            advice=found.advice or None,
        )

    async def _describe(self, project_id: str, verdicts: Sequence[Verdict]) -> list[MonitorTrace]:
        trace_ids = (verdict.trace_id for verdict in verdicts)
        retained = await self._peers.retained_traces(project_id, trace_ids)
        return [
            to_monitor_trace(retained[verdict.trace_id], verdict)
            for verdict in verdicts
            if verdict.trace_id in retained
        ]
