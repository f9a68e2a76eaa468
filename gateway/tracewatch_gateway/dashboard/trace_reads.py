"""Reads a trace or its conversation as a message, and finds the part that an address names."""

from collections.abc import Sequence
from typing import TypeVar

from tracewatch.traces.v1.conversation_pb2 import Conversation, GetConversationRequest
from tracewatch.traces.v1.trace_pb2 import Span, Trace
from tracewatch.traces.v1.traces_pb2 import GetTraceRequest
from tracewatch_common.errors import NotFound
from tracewatch_gateway.dashboard.visit import Visit

AnyTurn = TypeVar("AnyTurn")


async def read_trace(visit: Visit, trace_id: str) -> Trace:
    request = GetTraceRequest(project_id=visit.ids["project_id"], trace_id=trace_id)
    trace: Trace = (await visit.call(request)).trace
    return trace


async def read_conversation(visit: Visit, trace_id: str, max_characters: int = 0) -> Conversation:
    request = GetConversationRequest(
        project_id=visit.ids["project_id"], trace_id=trace_id, max_characters=max_characters
    )
    conversation: Conversation = (await visit.call(request)).conversation
    return conversation


def find_span(trace: Trace, span_id: str | None) -> Span | None:
    return next((span for span in trace.spans if span.id == span_id), None)


def find_turn(turns: Sequence[AnyTurn], number: int | None) -> AnyTurn:
    """Turns are numbered from 1."""
    if number is None or not 1 <= number <= len(turns):
        raise NotFound("This trace has no such turn")
    return turns[number - 1]
