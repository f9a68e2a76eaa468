"""Plays the monitors service's part in the protocol."""

from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from itertools import count
from uuid import uuid4

from sqlalchemy import func, insert, select

from tests.learning.service.chats import AGENT, PARCELS, PRODUCTS, REFUNDS, chats, ids
from tests.support.waiting import eventually, eventually_async
from tracewatch.learning.v1 import judge_pb2, runs_pb2
from tracewatch.learning.v1 import learning_pb2 as pb
from tracewatch.learning.v1.learning_pb2_grpc import LearningServiceStub
from tracewatch.learning.v1.runs_pb2_grpc import RunServiceStub
from tracewatch_common.access.tables import open_access_database, projects
from tracewatch_common.channels import open_service_channel
from tracewatch_common.clock import utc_now
from tracewatch_learning.service import running
from tracewatch_learning.tables import monitors, open_learning_database

REFUND_SIGNAL = judge_pb2.Words(name="User asks for a refund", kind=judge_pb2.MONITOR_KIND_SIGNAL)


def behavior(expected, **rest):
    kind = judge_pb2.MONITOR_KIND_TOOL
    return judge_pb2.Words(name="Refunds", kind=kind, expected_behavior=expected, **rest)


class Harness:
    def __init__(self, settings, stack):
        self.settings = settings.model_copy(
            update={"analytics_address": stack.address("analytics")}
        )
        self.api = stack.api
        self.project = stack.create_project()
        self.updates = {}
        self._now = utc_now()
        self._revisions = count(1)
        self._service = AsyncExitStack()

    def clock(self):
        return self._now

    def advance(self, **time):
        self._now += timedelta(**time)

    @asynccontextmanager
    async def opened(self):
        async with open_access_database(self.settings) as access, access.write() as connection:
            times = {"created_at": self._now, "updated_at": self._now}
            await connection.execute(
                insert(projects).values(id=self.project, name="Test", description="", **times)
            )
        async with open_learning_database(self.settings) as self.database, self._service:
            yield self

    async def start(self):
        await self._service.enter_async_context(running(self.settings, self.clock))
        channel = open_service_channel(self.settings, "learning")
        await self._service.enter_async_context(channel)
        self.stub, self.run_stub = LearningServiceStub(channel), RunServiceStub(channel)

    async def start_replica(self, port):
        settings = self.settings.model_copy(update={"grpc_port": port})
        await self._service.enter_async_context(running(settings, self.clock))

    async def restart(self):
        await self._service.aclose()
        await self.start()

    def send(self, traces):
        body = {"project_id": self.project, "traces": traces}
        self.api.post("/traces/ingest-batch", json=body).raise_for_status()
        last = {"project_id": self.project, "otel_trace_id": traces[-1]["id"]}
        eventually(
            lambda: self.api.get("/traces/ingest-status", params=last).json()["status"] == "ready"
        )
        return ids(traces)

    def send_mixed(self, each=9):
        """The ids of traces about refunds, parcels and products."""
        groups = [chats(questions, each) for questions in (REFUNDS, PARCELS, PRODUCTS)]
        self.send([trace for group in groups for trace in group])
        return [ids(group) for group in groups]

    def erase_in_analytics(self, trace_ids):
        body = {"trace_ids": trace_ids}
        query = {"project_id": self.project}
        self.api.post("/traces/bulk-delete", json=query | body).raise_for_status()
        last = f"/traces/{trace_ids[-1]}"
        eventually(lambda: self.api.get(last, params=query).status_code == 404)

    async def register(self, words=REFUND_SIGNAL, examples=(), monitor_id=None):
        monitor_id = monitor_id or str(uuid4())
        registered = await self.stub.RegisterMonitor(
            pb.RegisterMonitorRequest(
                project_id=self.project,
                monitor_id=monitor_id,
                agent_name=AGENT,
                words=words,
                examples=examples,
            )
        )
        self.first_status = registered.status
        return monitor_id

    async def learned(self, words=REFUND_SIGNAL, examples=()):
        monitor = await self.register(words, examples)
        await self.until(monitor, lambda status: status.version)
        return monitor

    async def pull(self, wait_seconds=0, confirm=True):
        pulled = await self.stub.PullUpdates(pb.PullUpdatesRequest(wait_seconds=wait_seconds))
        for update in pulled.updates:
            self.updates[update.monitor_id] = update
            if confirm:
                await self.confirm(update)
        return list(pulled.updates)

    async def confirm(self, update):
        await self.stub.ConfirmUpdate(
            pb.ConfirmUpdateRequest(monitor_id=update.monitor_id, sequence=update.sequence)
        )

    async def status(self, monitor):
        await self.pull()
        return self.updates.get(monitor, pb.MonitorUpdate()).status

    async def until(self, monitor, holds):
        async def check():
            return holds(await self.status(monitor))

        await eventually_async(check)
        return self.updates[monitor].status

    async def until_idle(self):
        busy = monitors.c.due_at.is_not(None) | monitors.c.lease.is_not(None)

        async def is_idle():
            return not await self.count(monitors, busy)

        await eventually_async(is_idle)

    async def judge(self, monitor_ids, trace_ids, position=0, **options):
        return await self.stub.JudgeTraces(
            pb.JudgeTracesRequest(
                project_id=self.project,
                agent_name=AGENT,
                traces=[pb.FeedTrace(trace_id=id_, position=position) for id_ in trace_ids],
                monitor_ids=monitor_ids,
                **options,
            )
        )

    async def verdicts(self, monitor, trace_ids):
        return list((await self.judge([monitor], trace_ids)).monitors[0].verdicts)

    async def fits(self, monitor, trace_ids):
        return [verdict.fits for verdict in await self.verdicts(monitor, trace_ids)]

    def revisions(self, trace_ids, fits, **rest):
        return [
            judge_pb2.CorrectionRevision(
                trace_id=id_, revision=next(self._revisions), fits=fits, **rest
            )
            for id_ in trace_ids
        ]

    async def record(self, monitor, revisions):
        await self.stub.RecordCorrections(
            pb.RecordCorrectionsRequest(monitor_id=monitor, corrections=revisions)
        )
        return {revision.trace_id: revision.revision for revision in revisions}

    async def correct(self, monitor, trace_ids, fits, **rest):
        """`fits=None` undoes. Returns each trace's revision."""
        return await self.record(monitor, self.revisions(trace_ids, fits, **rest))

    async def start_run(self, monitor):
        request = runs_pb2.StartRunRequest(project_id=self.project, monitor_id=monitor)
        return (await self.run_stub.StartRun(request)).run

    async def runs(self, monitor):
        request = runs_pb2.ListRunsRequest(project_id=self.project, monitor_id=monitor)
        return list((await self.run_stub.ListRuns(request)).runs)

    async def finished(self, monitor):
        """The newest run once it has ended. What it sent to be confirmed is in `self.outcome`."""
        self.outcome = None

        async def ended():
            for update in await self.pull():
                if update.HasField("outcome"):
                    self.outcome = update.outcome
            runs = await self.runs(monitor)
            return runs and runs[0].status != runs_pb2.RUN_STATUS_RUNNING and runs[0]

        return await eventually_async(ended)

    async def recalibrate(self, monitor):
        await self.start_run(monitor)
        return await self.finished(monitor)

    async def review(self, monitor, limit):
        request = pb.ChooseReviewRequest(monitor_id=monitor, limit=limit)
        return list((await self.stub.ChooseReview(request)).verdicts)

    async def count(self, table, *conditions):
        async with self.database.read() as connection:
            return await connection.scalar(
                select(func.count()).select_from(table).where(*conditions)
            )

    async def execute(self, statement):
        async with self.database.write() as connection:
            await connection.execute(statement)
