from tracewatch.monitors.v1 import results_pb2 as pb
from tracewatch.monitors.v1.results_pb2_grpc import ResultServiceServicer
from tracewatch_common.guard import Context
from tracewatch_monitors.monitors.lookup import find_monitor
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.results.counters import Deployment
from tracewatch_monitors.results.fits import fit_to_message, read_fits
from tracewatch_monitors.results.summary import chart_marks, summarize
from tracewatch_monitors.results.windows import read_window
from tracewatch_monitors.store import Store


class ResultServicer(ResultServiceServicer):
    def __init__(self, store: Store, peers: Peers) -> None:
        self._store = store
        self._peers = peers

    async def GetMonitorSummary(
        self, request: pb.GetMonitorSummaryRequest, context: Context
    ) -> pb.GetMonitorSummaryResponse:
        window = read_window(request, self._store.clock())
        only = None
        if request.release or request.environment:
            only = Deployment(
                request.project_id, request.release or None, request.environment or None
            )
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
            (summary,) = await summarize(
                connection, [monitor.key], window, request.granularity, only
            )
            summary.marks.extend(
                await chart_marks(connection, monitor, window, request.granularity)
            )
        return pb.GetMonitorSummaryResponse(summary=summary)

    async def ListMonitorTraces(
        self, request: pb.ListMonitorTracesRequest, context: Context
    ) -> pb.ListMonitorTracesResponse:
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
            rows, next_cursor = await read_fits(
                connection, monitor.key, request, self._store.clock()
            )
        trace_ids = (row.trace_id for row in rows)
        retained = await self._peers.retained_traces(request.project_id, trace_ids)
        listed = [
            fit_to_message(row, retained[row.trace_id]) for row in rows if row.trace_id in retained
        ]
        return pb.ListMonitorTracesResponse(traces=listed, next_cursor=next_cursor)
