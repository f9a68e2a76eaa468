"""Single traces that arrive together share one RPC, which costs more than storing one of them."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from tracewatch.traces.v1 import ingest_pb2 as pb
from tracewatch_common.errors import from_status
from tracewatch_common.logs import request_id
from tracewatch_gateway.services import Services

MAX_POOLED_BYTES = 16 * 1024
MAX_TRACES_A_CALL = 64
# For each key. While fewer are under way, a trace waits for nothing.
MAX_CALLS = 2


class _Waiting(NamedTuple):
    json: bytes
    request_id: str
    result: asyncio.Future[pb.IngestResult]


@dataclass
class _Queue:
    waiting: deque[_Waiting] = field(default_factory=deque)
    calls: set[asyncio.Task[None] | None] = field(default_factory=set)


class IngestPool:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._queues: dict[str, _Queue] = {}

    async def send(self, json: bytes, authorization: str) -> pb.IngestTraceResponse:
        queue = self._queues.setdefault(authorization, _Queue())
        waiting = _Waiting(json, request_id.get(), asyncio.Future())
        queue.waiting.append(waiting)
        if len(queue.calls) < MAX_CALLS:
            queue.calls.add(asyncio.create_task(self._drain(queue, authorization)))
        result = await waiting.result
        if result.code:
            raise from_status(result.code, result.detail)
        notes = result.notes if result.HasField("notes") else None
        return pb.IngestTraceResponse(trace_id=result.trace_id, notes=notes)

    async def _drain(self, queue: _Queue, authorization: str) -> None:
        try:
            while count := min(len(queue.waiting), MAX_TRACES_A_CALL):
                await self._call([queue.waiting.popleft() for _ in range(count)], authorization)
        finally:
            queue.calls.remove(asyncio.current_task())
            if not queue.calls:
                del self._queues[authorization]

    async def _call(self, group: list[_Waiting], authorization: str) -> None:
        request_id.set(group[0].request_id)
        request = pb.IngestEachTraceRequest(json=[each.json for each in group])
        try:
            response = await self._services.call(request, authorization, "rest")
        except Exception as error:
            for each in group:
                if not each.result.cancelled():
                    each.result.set_exception(error)
            return
        for each, result in zip(group, response.results, strict=True):
            if not each.result.cancelled():
                each.result.set_result(result)
