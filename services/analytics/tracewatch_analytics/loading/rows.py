"""The ClickHouse rows of a trace. Each struct's fields are the columns of its table, in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import msgspec

from tracewatch_analytics.conversation.actors import other_agents
from tracewatch_analytics.conversation.previews import preview_of
from tracewatch_analytics.ingest.senders.table import sender_of
from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.tariffs import Call
from tracewatch_analytics.traces.opening import joined
from tracewatch_analytics.traces.totals import count_spans
from tracewatch_analytics.traces.trace import DOCUMENT_VERSION, Span, Trace, Usage, shorten
from tracewatch_common.clock import to_microseconds

_NO_USAGE = Usage()


class Origin(NamedTuple):
    project_id: str
    position: int
    received_at: int
    api_key_id: str
    surface: str


class _Event(msgspec.Struct, array_like=True, gc=False):
    project_id: str
    position: int
    received_at: int
    api_key_id: str
    surface: str
    actor: str
    trace_id: str
    agent_name: str
    user_id: str
    release: str
    environment: str
    timestamp: int


_Shared = tuple[str, int, int, str, str, str, str, str, str, str, str]


class TraceRow(_Event):
    started_at_us: int
    thread_id: str
    root_status_code: str
    root_duration_ms: float | None
    span_count: int
    error_count: int = 0
    tool_count: int = 0
    failing_tool_calls: int = 0
    generation_count: int = 0
    generations_with_usage: int = 0
    generations_with_model: int = 0
    generations_with_provider: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    estimated_cost_usd: float | None = None
    cost_priced_tokens: int = 0
    unpriced_calls: list[Call] = msgspec.field(default_factory=list)
    sender: str = ""
    has_text: bool = True


class GenerationRow(_Event):
    span_id: str
    previous_call_at: int
    model: str
    provider: str
    duration_ms: float | None
    error: int
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None
    reasoning_tokens: int | None
    service_tier: str
    estimated_cost_usd: float | None


class ToolCallRow(_Event):
    span_id: str
    previous_call_at: int
    tool: str
    duration_ms: float | None
    error: int
    output_tokens: int | None


class SpanErrorRow(_Event):
    span_id: str
    span_name: str


class DocumentRow(msgspec.Struct, array_like=True, gc=False):
    project_id: str
    agent_name: str
    position: int
    received_at: int
    input_preview: str
    output_preview: str
    document: str
    version: int = DOCUMENT_VERSION


@dataclass(slots=True)
class Rows:
    documents: list[DocumentRow] = field(default_factory=list)
    generations: list[GenerationRow] = field(default_factory=list)
    tool_calls: list[ToolCallRow] = field(default_factory=list)
    span_errors: list[SpanErrorRow] = field(default_factory=list)
    traces: list[TraceRow] = field(default_factory=list)

    def add(self, trace: Trace, document: bytes, origin: Origin, prices: PriceBook) -> TraceRow:
        """Adds all of the trace's rows or, if it raises, none."""
        trace = joined(trace)
        asked, answered, has_text = preview_of(trace)
        shared: _Shared = (
            *origin,
            "api_key",
            trace.id,
            trace.name,
            shorten(trace.user_id),
            shorten(trace.release),
            shorten(trace.environment),
        )
        totals = TraceRow(
            *shared,
            _second(trace),
            to_microseconds(trace.started_at),
            shorten(trace.thread_id),
            trace.status or "",
            trace.duration_ms,
            len(trace.spans),
            sender=sender_of(trace).name,
            has_text=has_text,
        )
        generations = _generation_rows(trace, shared, totals, prices)
        tool_calls = _tool_call_rows(trace, shared, totals)
        span_errors = _span_error_rows(trace, shared)
        totals.error_count = len(span_errors)
        address = origin.project_id, trace.name, origin.position, origin.received_at
        self.documents.append(DocumentRow(*address, asked, answered, document.decode()))
        self.generations += generations
        self.tool_calls += tool_calls
        self.span_errors += span_errors
        self.traces.append(totals)
        return totals


def _generation_rows(
    trace: Trace, shared: _Shared, totals: TraceRow, prices: PriceBook
) -> list[GenerationRow]:
    counted = count_spans(trace)
    rows = []
    for span, model, second, previous in _in_turn(counted.generations, "model"):
        usage = span.usage or _NO_USAGE
        totals.generations_with_usage += span.usage is not None
        totals.generations_with_model += span.model is not None
        totals.generations_with_provider += span.provider is not None
        rows.append(
            GenerationRow(
                *shared,
                second,
                shorten(span.id),
                previous,
                model,
                shorten(span.provider),
                span.duration_ms,
                int(span.status == "ERROR"),
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_read_input_tokens,
                usage.cache_creation_input_tokens,
                usage.cache_creation_1h_input_tokens,
                usage.reasoning_output_tokens,
                usage.service_tier or "",
                _charge(totals, span, model, second, prices),
            )
        )
    for span, model, second, _ in _in_turn(counted.summaries, "model"):
        _charge(totals, span, model, second, prices)
    totals.generation_count = len(rows)
    return rows


def _charge(
    totals: TraceRow, span: Span, model: str, second: int, prices: PriceBook
) -> float | None:
    """Adds a span's tokens and cost to the trace's, and gives the cost if it is known."""
    usage = span.usage
    if usage is None:
        return None
    if usage.input_tokens is not None:
        totals.input_tokens = (totals.input_tokens or 0) + usage.input_tokens
    if usage.output_tokens is not None:
        totals.output_tokens = (totals.output_tokens or 0) + usage.output_tokens
    call = Call(
        model,
        shorten(span.provider),
        second,
        usage.input_tokens or 0,
        usage.output_tokens or 0,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
        usage.cache_creation_1h_input_tokens or 0,
        usage.service_tier or "",
    )
    is_counted = usage.input_tokens is not None or usage.output_tokens is not None
    cost = prices.cost(call) if is_counted else None
    if cost is None:
        cost = usage.reported_cost_usd
    if cost is None:
        totals.unpriced_calls.append(call)
    else:
        totals.estimated_cost_usd = (totals.estimated_cost_usd or 0) + cost
        totals.cost_priced_tokens += call.input + call.output
    return cost


def _tool_call_rows(trace: Trace, shared: _Shared, totals: TraceRow) -> list[ToolCallRow]:
    calls = [span for span in trace.spans if span.type == "tool"]
    rows = [
        ToolCallRow(
            *shared,
            second,
            shorten(span.id),
            previous,
            tool,
            span.duration_ms,
            int(span.status == "ERROR"),
            (span.usage or _NO_USAGE).output_tokens,
        )
        for span, tool, second, previous in _in_turn(calls, "tool_name")
    ]
    if rows and (others := other_agents(trace)):
        by_id = {shorten(span_id): shorten(name) for span_id, name in others.items()}
        for row in rows:
            row.agent_name = by_id.get(row.span_id, row.agent_name)
    totals.tool_count = len(rows)
    totals.failing_tool_calls = sum([row.error for row in rows])
    return rows


def _span_error_rows(trace: Trace, shared: _Shared) -> list[SpanErrorRow]:
    failed: list[Span | Trace] = [span for span in trace.spans if span.status == "ERROR"]
    if trace.status == "ERROR" and trace.root_span_id is None:
        failed.append(trace)
    return [
        SpanErrorRow(*shared, _second(each), shorten(each.id), shorten(each.name))
        for each in failed
    ]


def _in_turn(calls: Sequence[Span], callee: str) -> Iterator[tuple[Span, str, int, int]]:
    """Each call with what it called, its second, and that of the call of the same before it."""
    latest: dict[str, int] = {}
    for span in sorted(calls, key=attrgetter("started_at", "id")):
        called, second = shorten(getattr(span, callee)), _second(span)
        yield span, called, second, latest.get(called, 0)
        latest[called] = second


def _second(step: Span | Trace) -> int:
    return int(step.started_at.timestamp()) or 1
