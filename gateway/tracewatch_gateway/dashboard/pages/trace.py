"""One trace: its span tree beside its conversation, one span of it, or one turn."""

import asyncio

import msgspec
from starlette.responses import Response

from tracewatch.monitors.v1.monitors_pb2 import ListMonitorsRequest
from tracewatch.traces.v1.conversation_pb2 import Conversation
from tracewatch.traces.v1.diagnosis_pb2 import GetSenderRequest
from tracewatch.traces.v1.trace_pb2 import Span, Trace
from tracewatch_gateway.dashboard import turns
from tracewatch_gateway.dashboard.span_tree import span_rows
from tracewatch_gateway.dashboard.trace_reads import (
    find_span,
    find_turn,
    read_conversation,
    read_trace,
)
from tracewatch_gateway.dashboard.visit import Json, Visit, if_possible
from tracewatch_gateway.rest.encoding import to_json

SPANS_PER_PAGE = 200
RAW_FIELDS = ("input", "output", "error", "attributes", "metadata")
# A download has whatever is beyond these.
MAX_RAW_CHARACTERS = 20_000
MAX_WHOLE_TURN_CHARACTERS = 200_000
# Indenting multiplies the size of deeply nested JSON.
MAX_INDENTED_BYTES = 200_000


async def show(visit: Visit) -> Response:
    trace_id = visit.param("id") or ""
    limit = MAX_WHOLE_TURN_CHARACTERS if visit.param("turn") else turns.MAX_TURN_CHARACTERS
    trace, conversation = await asyncio.gather(
        read_trace(visit, trace_id), read_conversation(visit, trace_id, limit)
    )
    monitors, shown = await asyncio.gather(
        _read_monitors(visit, trace), asyncio.to_thread(_lay_out, visit, trace, conversation)
    )
    sender = None
    if shown["lacks_text"] or not trace.name:
        sender = await if_possible(visit.read(GetSenderRequest, trace_id=trace_id))
    return await visit.page("trace/page.html", monitors=monitors, sender=sender, **shown)


async def _read_monitors(visit: Visit, trace: Trace) -> list[Json]:
    if not trace.name:
        return []
    return list((await visit.read(ListMonitorsRequest, agent_name=trace.name))["monitors"])


def _lay_out(visit: Visit, trace: Trace, conversation: Conversation) -> Json:
    span_id = visit.param("span")
    span = find_span(trace, span_id)
    rows = turns.turn_rows(conversation)
    view, on_show, marked = "conversation", rows, []
    if visit.param("turn"):
        view, on_show = "turn", [find_turn(rows, visit.number("turn"))]
    elif span and visit.param("view") != "conversation":
        view, on_show = "span", [row for row in rows if row.span_id == span_id]
    elif visit.param("at"):
        marked = [find_turn(rows, visit.number("at"))]
    elif span:
        marked = turns.turns_of_span(rows, span.id)
    return {
        "trace": turns.heading_of(conversation),
        "view": view,
        "span": span and to_json(span),
        "turns": turns.page_of(on_show, visit.number("turn_offset"), next(iter(marked), None)),
        "marked": {row.number for row in marked},
        "lacks_text": not conversation.has_text or any(row.is_unrecorded for row in rows),
        "raw": _raw_fields(span if span and view == "span" else trace),
        **_page_of_spans(visit, trace),
    }


def _page_of_spans(visit: Visit, trace: Trace) -> Json:
    """The one that is asked for, or else the one that holds the chosen span."""
    rows = span_rows(trace)
    if visit.param("only") == "failed":
        rows = [row for row in rows if row.failed]
    offset = visit.number("offset")
    if offset is None:
        span_id = visit.param("span")
        position = next((n for n, row in enumerate(rows) if row.span.id == span_id), 0)
        offset = position - position % SPANS_PER_PAGE
    offset = max(offset, 0)
    return {
        "rows": rows[offset : offset + SPANS_PER_PAGE],
        "paging": {"offset": offset, "limit": SPANS_PER_PAGE, "total": len(rows)},
    }


def _raw_fields(step: Trace | Span) -> dict[str, tuple[str, bool]]:
    """The start of each field's JSON, and whether there is more."""
    fields = {}
    for name in RAW_FIELDS:
        if raw := getattr(step, name, b""):
            text = (msgspec.json.format(raw) if len(raw) <= MAX_INDENTED_BYTES else raw).decode()
            fields[name] = text[:MAX_RAW_CHARACTERS], len(text) > MAX_RAW_CHARACTERS
    return fields
