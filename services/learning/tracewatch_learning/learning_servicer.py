import asyncio

from tracewatch.learning.v1 import learning_pb2 as pb
from tracewatch.learning.v1.judge_pb2 import MONITOR_KIND_TOOL, JudgeStatus, Words
from tracewatch.learning.v1.learning_pb2_grpc import LearningServiceServicer
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_common.errors import TracewatchError, reporting_bugs
from tracewatch_common.guard import Context
from tracewatch_learning import corrections, registry
from tracewatch_learning.loader import WorkshopLoader
from tracewatch_learning.nightly import next_night
from tracewatch_learning.settings import LearningSettings
from tracewatch_learning.templates import require_known_template
from tracewatch_learning.updates import Updates

# How long creating a behavior monitor waits for the model, to say whether it can write issues.
FIRST_IMPRESSION_SECONDS = 15


class LearningServicer(LearningServiceServicer):
    def __init__(
        self,
        database: Database,
        clock: Clock,
        settings: LearningSettings,
        loader: WorkshopLoader,
        updates: Updates,
        replica: str,
    ) -> None:
        self._database = database
        self._clock = clock
        self._settings = settings
        self._loader = loader
        self._updates = updates
        self._replica = replica

    async def RegisterMonitor(
        self, request: pb.RegisterMonitorRequest, context: Context
    ) -> pb.RegisterMonitorResponse:
        await require_known_template(request.words)
        status = await self._first_impression(request.words)
        now = self._clock()
        first_night = next_night(now, self._settings.nightly_at)
        async with self._database.write() as connection:
            if await registry.register(connection, request, now, first_night):
                await corrections.record(
                    connection, request.monitor_id, request.examples, now, learned=True
                )
        return pb.RegisterMonitorResponse(status=status)

    async def ForgetMonitors(
        self, request: pb.ForgetMonitorsRequest, context: Context
    ) -> pb.ForgetMonitorsResponse:
        async with self._database.write() as connection:
            await registry.forget(connection, list(request.monitor_ids))
        return pb.ForgetMonitorsResponse()

    async def JudgeTraces(
        self, request: pb.JudgeTracesRequest, context: Context
    ) -> pb.JudgeTracesResponse:
        response = await (await self._loader.get()).court.judge(request)
        response.replica = self._replica
        return response

    async def RecordCorrections(
        self, request: pb.RecordCorrectionsRequest, context: Context
    ) -> pb.RecordCorrectionsResponse:
        now = self._clock()
        async with self._database.write() as connection:
            monitor = await registry.find_monitor(connection, request.monitor_id, lock=True)
            await corrections.record(connection, monitor.id, request.corrections, now)
            # The accuracy may have changed, and the traces' features must be kept while they exist.
            await registry.announce(connection, monitor.id, due_at=registry.due_by(now))
        return pb.RecordCorrectionsResponse()

    async def EraseTraces(
        self, request: pb.EraseTracesRequest, context: Context
    ) -> pb.EraseTracesResponse:
        async with self._database.write() as connection:
            await registry.erase_traces(connection, request, self._clock())
        return pb.EraseTracesResponse()

    async def PullUpdates(
        self, request: pb.PullUpdatesRequest, context: Context
    ) -> pb.PullUpdatesResponse:
        return pb.PullUpdatesResponse(updates=await self._updates.pull(request.wait_seconds))

    async def ConfirmUpdate(
        self, request: pb.ConfirmUpdateRequest, context: Context
    ) -> pb.ConfirmUpdateResponse:
        await self._updates.confirm(request.monitor_id, request.sequence)
        return pb.ConfirmUpdateResponse()

    async def ChooseReview(
        self, request: pb.ChooseReviewRequest, context: Context
    ) -> pb.ChooseReviewResponse:
        async with self._database.read() as connection:
            monitor = await registry.find_monitor(connection, request.monitor_id)
        if monitor.judge_version == 0:
            return pb.ChooseReviewResponse()
        reviewer = (await self._loader.get()).reviewer
        return pb.ChooseReviewResponse(verdicts=await reviewer.choose(monitor, request.limit))

    async def PreviewJudge(
        self, request: pb.PreviewJudgeRequest, context: Context
    ) -> pb.PreviewJudgeResponse:
        await require_known_template(request.words)
        return await (await self._loader.get()).previewer.preview(request)

    async def _first_impression(self, words: Words) -> JudgeStatus:
        if words.kind != MONITOR_KIND_TOOL or self._settings.teacher_model is not None:
            return JudgeStatus()
        try:
            async with asyncio.timeout(FIRST_IMPRESSION_SECONDS):
                with reporting_bugs("Learning"):
                    return await (await self._loader.get()).previewer.first_impression(words)
        except (TimeoutError, TracewatchError):
            advice = "Whether it can write issues will be known once its first judge is learned."
            return JudgeStatus(can_only_suspect=True, advice=advice)
