import asyncio

from tracewatch.monitors.v1 import monitors_pb2 as pb
from tracewatch.monitors.v1.monitors_pb2_grpc import MonitorServiceServicer
from tracewatch_common.guard import Context
from tracewatch_monitors.board import read_board
from tracewatch_monitors.judging.feed import agent_of
from tracewatch_monitors.judging.turns import Turns
from tracewatch_monitors.monitors.diagnosis import diagnose
from tracewatch_monitors.monitors.lifecycle import change_wording, create_monitor, delete_monitor
from tracewatch_monitors.monitors.lookup import find_monitor, lock_monitor, monitors_of
from tracewatch_monitors.monitors.messages import Describer
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.results.summary import summarize
from tracewatch_monitors.results.windows import read_window
from tracewatch_monitors.store import Store


class MonitorServicer(MonitorServiceServicer):
    def __init__(self, store: Store, peers: Peers, describer: Describer, turns: Turns) -> None:
        self._store = store
        self._peers = peers
        self._describer = describer
        self._turns = turns

    async def CreateMonitor(
        self, request: pb.CreateMonitorRequest, context: Context
    ) -> pb.CreateMonitorResponse:
        monitor = await create_monitor(
            self._store, self._peers, request.project_id, request.monitor
        )
        self._turns.request(agent_of(monitor))
        return pb.CreateMonitorResponse(monitor=await self._describer.describe(monitor))

    async def ListMonitors(
        self, request: pb.ListMonitorsRequest, context: Context
    ) -> pb.ListMonitorsResponse:
        window = read_window(request, self._store.clock())
        query = monitors_of(request.project_id, request.agent_name or None)
        summaries = []
        async with self._store.read() as connection:
            board = await read_board(connection, request.project_id)
            places = {monitor_id: place for place, monitor_id in enumerate(board.monitor_order)}
            found = sorted(
                await connection.execute(query), key=lambda row: places.get(row.id, len(places))
            )
            if request.include_summary:
                keys = [monitor.key for monitor in found]
                summaries = await summarize(connection, keys, window, request.granularity)
        messages, diagnoses = await asyncio.gather(
            self._describer.describe_all(found, board),
            diagnose(self._peers, found if request.include_diagnosis else []),
        )
        for message, summary in zip(messages, summaries, strict=False):
            message.summary.CopyFrom(summary)
        _add_diagnoses(messages, diagnoses)
        return pb.ListMonitorsResponse(monitors=messages)

    async def GetMonitor(
        self, request: pb.GetMonitorRequest, context: Context
    ) -> pb.GetMonitorResponse:
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
        message, diagnoses = await asyncio.gather(
            self._describer.describe(monitor), diagnose(self._peers, [monitor])
        )
        _add_diagnoses([message], diagnoses)
        return pb.GetMonitorResponse(monitor=message)

    async def UpdateMonitor(
        self, request: pb.UpdateMonitorRequest, context: Context
    ) -> pb.UpdateMonitorResponse:
        wording = {field.name: text for field, text in request.ListFields() if field.has_presence}
        async with self._store.write() as write:
            monitor = await change_wording(write, await lock_monitor(write, request), wording)
        return pb.UpdateMonitorResponse(monitor=await self._describer.describe(monitor))

    async def DeleteMonitor(
        self, request: pb.DeleteMonitorRequest, context: Context
    ) -> pb.DeleteMonitorResponse:
        await delete_monitor(self._store, self._peers, request)
        return pb.DeleteMonitorResponse()


def _add_diagnoses(monitors: list[pb.Monitor], by_agent: dict[str, pb.MonitorDiagnosis]) -> None:
    for monitor in monitors:
        if monitor.agent_name in by_agent:
            monitor.diagnosis.CopyFrom(by_agent[monitor.agent_name])
