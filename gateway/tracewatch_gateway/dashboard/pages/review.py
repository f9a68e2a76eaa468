"""A round of review: the traces that would teach a monitor most, answered with one key each."""

import asyncio

from starlette.responses import Response

from tracewatch.monitors.v1.monitors_pb2 import GetMonitorRequest
from tracewatch.monitors.v1.review_pb2 import ListReviewTracesRequest
from tracewatch.traces.v1.conversation_pb2 import Conversation
from tracewatch_common.errors import NotFound
from tracewatch_gateway.dashboard import turns
from tracewatch_gateway.dashboard.trace_reads import read_conversation
from tracewatch_gateway.dashboard.visit import Json, Visit

ROUND_SIZE = 10


async def show(visit: Visit) -> Response:
    found, offered = await asyncio.gather(
        visit.read(GetMonitorRequest), visit.read(ListReviewTracesRequest, limit=ROUND_SIZE)
    )
    # One after another, so that only one whole conversation is held at a time.
    cards = [await _read_card(visit, trace) for trace in offered["traces"]]
    return await visit.page(
        "review.html", monitor=found["monitor"], cards=list(filter(None, cards))
    )


async def _read_card(visit: Visit, offered: Json) -> Json | None:
    """None for a trace that has expired since it was offered."""
    try:
        conversation = await read_conversation(
            visit, offered["trace_id"], turns.MAX_TURN_CHARACTERS
        )
    except NotFound:
        return None
    return await asyncio.to_thread(_lay_out, conversation, offered["evidence"] or {})


def _lay_out(conversation: Conversation, evidence: Json) -> Json:
    """The page of turns that holds the evidence."""
    rows = turns.turn_rows(conversation)
    quote, span_id = evidence.get("quote", ""), evidence.get("span_id")
    quoted = turns.quoted_turn(rows, quote, span_id or "")
    return {
        "trace": turns.heading_of(conversation),
        "turns": turns.page_of(rows, showing=quoted),
        "quote": quote,
        "span_id": span_id,
        "quoted": quoted,
    }
