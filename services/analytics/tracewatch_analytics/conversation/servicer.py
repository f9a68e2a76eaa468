import asyncio

from tracewatch.traces.v1 import conversation_pb2 as pb
from tracewatch.traces.v1.conversation_pb2_grpc import ConversationServiceServicer
from tracewatch_analytics.conversation.protos import conversation_in
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.traces.documents import require_document
from tracewatch_analytics.traces.stats import stats_of
from tracewatch_common.guard import Context


class ConversationServicer(ConversationServiceServicer):
    def __init__(self, stores: Stores, prices: PriceStore) -> None:
        self._stores = stores
        self._prices = prices

    async def GetConversation(
        self, request: pb.GetConversationRequest, context: Context
    ) -> pb.GetConversationResponse:
        found = await require_document(self._stores, request.project_id, request.trace_id)
        read = await asyncio.to_thread(conversation_in, found.document, request.max_characters)
        if found.where.agent_name is not None:
            # A trace that an earlier release named stays that agent's.
            read.name = found.where.agent_name
        started_at = read.started_at.ToMicroseconds()
        stats = await stats_of(self._stores, self._prices, request.project_id, found, started_at)
        read.stats.CopyFrom(stats)
        return pb.GetConversationResponse(conversation=read)
