from tracewatch.learning.v1.runs_pb2 import StartRunRequest
from tracewatch.monitors.v1 import recalibration_pb2 as pb
from tracewatch.monitors.v1.recalibration_pb2_grpc import RecalibrationServiceServicer
from tracewatch_common.guard import Context
from tracewatch_monitors.feedback.outbox import deliver_corrections
from tracewatch_monitors.monitors.lookup import find_monitor, lock_monitor
from tracewatch_monitors.monitors.messages import Describer
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.recalibration.suggestions import (
    accept_suggestion,
    dismiss_suggestion,
    pending_suggestions,
)
from tracewatch_monitors.store import Store


class RecalibrationServicer(RecalibrationServiceServicer):
    def __init__(self, store: Store, peers: Peers, describer: Describer) -> None:
        self._store = store
        self._peers = peers
        self._describer = describer

    async def Recalibrate(
        self, request: pb.RecalibrateRequest, context: Context
    ) -> pb.RecalibrateResponse:
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
        await deliver_corrections(self._store, self._peers, monitor)
        started = await self._peers.runs.StartRun(
            StartRunRequest(project_id=monitor.project_id, monitor_id=monitor.id)
        )
        return pb.RecalibrateResponse(run=started.run)

    async def ListSuggestions(
        self, request: pb.ListSuggestionsRequest, context: Context
    ) -> pb.ListSuggestionsResponse:
        async with self._store.read() as connection:
            pending = await pending_suggestions(connection, await find_monitor(connection, request))
        return pb.ListSuggestionsResponse(suggestions=pending)

    async def AcceptSuggestion(
        self, request: pb.AcceptSuggestionRequest, context: Context
    ) -> pb.AcceptSuggestionResponse:
        async with self._store.write() as write:
            monitor = await lock_monitor(write, request)
            monitor = await accept_suggestion(write, monitor, request.suggestion_id)
        return pb.AcceptSuggestionResponse(monitor=await self._describer.describe(monitor))

    async def DismissSuggestion(
        self, request: pb.DismissSuggestionRequest, context: Context
    ) -> pb.DismissSuggestionResponse:
        async with self._store.write() as write:
            monitor = await lock_monitor(write, request)
            await dismiss_suggestion(write, monitor, request.suggestion_id)
        return pb.DismissSuggestionResponse(monitor=await self._describer.describe(monitor))
