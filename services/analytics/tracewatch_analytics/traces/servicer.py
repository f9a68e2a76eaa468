import asyncio

from sqlalchemy import select

from tracewatch.traces.v1 import traces_pb2 as pb
from tracewatch.traces.v1.traces_pb2_grpc import TraceServiceServicer
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import agents
from tracewatch_analytics.traces import erasure
from tracewatch_analytics.traces.documents import require_document
from tracewatch_analytics.traces.listing import list_traces
from tracewatch_analytics.traces.messages import to_message
from tracewatch_analytics.traces.opening import open_document
from tracewatch_analytics.traces.stats import stats_of
from tracewatch_common.background import Wakeup
from tracewatch_common.clock import to_microseconds
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context


class TraceServicer(TraceServiceServicer):
    def __init__(self, stores: Stores, prices: PriceStore, loader_wakeup: Wakeup) -> None:
        self._stores = stores
        self._prices = prices
        self._loader_wakeup = loader_wakeup

    async def ListTraces(
        self, request: pb.ListTracesRequest, context: Context
    ) -> pb.ListTracesResponse:
        return await list_traces(self._stores, request)

    async def GetTrace(self, request: pb.GetTraceRequest, context: Context) -> pb.GetTraceResponse:
        found = await require_document(self._stores, request.project_id, request.trace_id)
        trace = await asyncio.to_thread(open_document, found.document)
        started_at = to_microseconds(trace.started_at)
        stats = await stats_of(self._stores, self._prices, request.project_id, found, started_at)
        return await asyncio.to_thread(lambda: pb.GetTraceResponse(trace=to_message(trace, stats)))

    async def ListAgentNames(
        self, request: pb.ListAgentNamesRequest, context: Context
    ) -> pb.ListAgentNamesResponse:
        query = select(agents.c.name).where(
            agents.c.project_id == request.project_id,
            agents.c.name != "",
            agents.c.lifetime_traces > 0,
        )
        async with self._stores.database.read() as connection:
            return pb.ListAgentNamesResponse(agent_names=sorted(await connection.scalars(query)))

    async def DeleteTraces(
        self, request: pb.DeleteTracesRequest, context: Context
    ) -> pb.DeleteTracesResponse:
        choices = ("trace_ids", "thread_id", "user_id", "all_traces")
        given = [name for name in choices if getattr(request, name)]
        if len(given) != 1:
            raise InvalidInput("Give exactly one of trace_ids, thread_id, user_id and all_traces")
        if request.forget_ids and not request.trace_ids:
            raise InvalidInput("forget_ids needs trace_ids")
        if request.all_traces:
            await erasure.mark_project_erased(self._stores, request.project_id)
        else:
            trace_ids = list(request.trace_ids) or await erasure.find_traces(
                self._stores, request.project_id, given[0], getattr(request, given[0])
            )
            await erasure.mark_erased(self._stores, request.project_id, trace_ids)
        self._loader_wakeup.notify()
        await erasure.wait_until_erased(self._stores, request.project_id)
        if request.forget_ids:
            await erasure.forget_erased(self._stores, request.project_id, request.trace_ids)
        return pb.DeleteTracesResponse()
