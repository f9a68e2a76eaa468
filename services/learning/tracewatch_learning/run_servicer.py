from tracewatch.learning.v1 import runs_pb2 as pb
from tracewatch.learning.v1.runs_pb2_grpc import RunServiceServicer
from tracewatch_common.clock import Clock, to_timestamp
from tracewatch_common.database import Database
from tracewatch_common.guard import Context
from tracewatch_common.paging import page_size, read_cursor, split_page
from tracewatch_learning.registry import find_monitor
from tracewatch_learning.runs import find_run, list_runs, start_run
from tracewatch_learning.tables import Row


class RunServicer(RunServiceServicer):
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def StartRun(self, request: pb.StartRunRequest, context: Context) -> pb.StartRunResponse:
        async with self._database.write() as connection:
            monitor = await find_monitor(
                connection, request.monitor_id, project_id=request.project_id, lock=True
            )
            run = await start_run(connection, monitor, pb.RUN_TRIGGER_MANUAL, self._clock())
        return pb.StartRunResponse(run=_to_message(run))

    async def ListRuns(self, request: pb.ListRunsRequest, context: Context) -> pb.ListRunsResponse:
        size, before = page_size(request), read_cursor(request.cursor, int)
        async with self._database.read() as connection:
            await find_monitor(connection, request.monitor_id, project_id=request.project_id)
            found = await list_runs(connection, request.monitor_id, before, size + 1)
        page, next_cursor = split_page(found, size, lambda run: run.number)
        return pb.ListRunsResponse(runs=map(_to_message, page), next_cursor=next_cursor)

    async def GetRun(self, request: pb.GetRunRequest, context: Context) -> pb.GetRunResponse:
        async with self._database.read() as connection:
            await find_monitor(connection, request.monitor_id, project_id=request.project_id)
            run = await find_run(connection, request.monitor_id, request.run_id)
        return pb.GetRunResponse(run=_to_message(run))


def _to_message(run: Row) -> pb.Run:
    return pb.Run(
        id=run.id,
        monitor_id=run.monitor_id,
        trigger=run.trigger,
        status=run.status,
        started_at=to_timestamp(run.started_at),
        finished_at=to_timestamp(run.finished_at),
        feedback_used=run.feedback_used if run.status == pb.RUN_STATUS_SUCCEEDED else 0,
        error=run.error,
    )
