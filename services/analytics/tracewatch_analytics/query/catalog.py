"""The events and their fields, declared once for the catalog, validation, SQL and the docs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from tracewatch.analytics.v1.events_pb2 import EventKind
from tracewatch_analytics.storage import schema
from tracewatch_common.protos import enum_words

Kind = Literal["string", "integer", "real"]

NUMERIC_AGGREGATIONS = ("sum", "avg", "min", "max", "p50", "p95", "p99")
COST_AGGREGATIONS = ("trace_cost", "generation_cost")

MAX_GROUP_BY = 4
MAX_MEASURES = 16
MAX_FILTERS = 16
MAX_ORDER_BY = 4
MAX_IN_VALUES = 20
MAX_ROWS = 500
MAX_WINDOW_DAYS = 90


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    meaning: str
    # How to derive it, when it is not the column of the same name.
    expression: str = ""
    aggregations: tuple[str, ...] = NUMERIC_AGGREGATIONS

    @property
    def is_numeric(self) -> bool:
        return self.kind != "string"


@dataclass(frozen=True, eq=False)
class Event:
    name: str
    meaning: str
    table: schema.Table
    fields: Mapping[str, Field]
    cost_measure: str | None = None
    # The field whose repeats within a trace are chained by `previous_call_at`.
    chained_by: str | None = None


def _dimension(name: str, meaning: str, expression: str = "") -> Field:
    return Field(name, "string", meaning, expression, aggregations=())


def _by_name(*fields: Field) -> dict[str, Field]:
    return {field.name: field for field in fields}


ON_EVERY_EVENT = (
    _dimension("actor", "Who caused it: `api_key` or `system`."),
    _dimension("surface", "The way in: `rest`, `grpc`, `otlp`, `dashboard` or `system`."),
    _dimension("user_id", "The end user that the trace names."),
    _dimension("api_key_id", "The key that sent or caused it."),
)
_FROM_A_TRACE = (
    _dimension("release", "The trace's release."),
    _dimension("environment", "The trace's environment."),
    *ON_EVERY_EVENT,
)
TRACE_ID = _dimension("trace_id", "The trace's id.")
_SPAN_ID = _dimension("span_id", "The span's id.")
_DURATION = Field("duration_ms", "real", "How long it took.")
_ERROR = Field("error", "integer", "1 if it failed, else 0; its `avg` is the error rate.")
_INPUT = Field("input_tokens", "integer", "Input tokens, cached ones included.")
_OUTPUT = Field("output_tokens", "integer", "Output tokens.")

TRACES = Event(
    "trace.processed",
    "One row for each trace, dated by its start.",
    schema.TRACES,
    _by_name(
        _dimension("agent_name", "The agent that ran the trace."),
        _dimension("root_status_code", "`OK`, `ERROR`, or empty when the root never arrived."),
        _dimension(
            "estimated_cost_basis",
            "`complete` when the stored cost covers every model call, `partial` when it covers "
            "some, and empty when none is stored.",
            """multiIf(estimated_cost_usd IS NULL, '',
                empty(unpriced_calls) AND generations_with_usage = generation_count, 'complete',
                'partial')""",
        ),
        _dimension(
            "cost_unpriced_models",
            "The models missing from the stored cost, sorted and joined by commas.",
            "arrayStringConcat(arraySort(arrayDistinct(unpriced_calls.model)), ',')",
        ),
        *_FROM_A_TRACE,
        Field("root_duration_ms", "real", "How long the whole trace took."),
        Field("error_count", "integer", "Its failed spans, a failed root included."),
        Field("failing_tool_calls", "integer", "Its failed tool calls."),
        _INPUT,
        _OUTPUT,
        Field(
            "total_tokens",
            "integer",
            "Input and output tokens, as far as they are known.",
            "coalesce(input_tokens + output_tokens, input_tokens, output_tokens)",
            aggregations=("sum",),
        ),
        Field("estimated_cost_usd", "real", "The stored cost. `trace_cost` adds newer prices."),
        Field("cost_priced_tokens", "integer", "The tokens that the stored cost covers."),
    ),
    cost_measure="trace_cost",
)

GENERATIONS = Event(
    "generation.completed",
    "One row for each model call, dated by its start.",
    schema.GENERATIONS,
    _by_name(
        _dimension("model", "The model, as the trace names it."),
        _dimension("provider", "Its provider, as the trace names it."),
        TRACE_ID,
        _SPAN_ID,
        *_FROM_A_TRACE,
        _DURATION,
        _INPUT,
        _OUTPUT,
        Field("cache_read_tokens", "integer", "Input tokens read from the cache."),
        Field("cache_write_tokens", "integer", "Input tokens written to the cache."),
        Field("reasoning_tokens", "integer", "Output tokens spent on reasoning."),
        Field(
            "tps",
            "real",
            "Output tokens a second.",
            "output_tokens / (nullIf(duration_ms, 0) / 1000)",
        ),
        _ERROR,
    ),
    cost_measure="generation_cost",
    chained_by="model",
)

TOOL_CALLS = Event(
    "tool.called",
    "One row for each tool span, dated by its start.",
    schema.TOOL_CALLS,
    _by_name(
        _dimension("tool", "The tool's name."),
        _dimension("agent_name", "The agent that made the call: the trace's own, or a sub-agent."),
        TRACE_ID,
        _SPAN_ID,
        *_FROM_A_TRACE,
        _DURATION,
        _OUTPUT,
        _ERROR,
    ),
    chained_by="tool",
)

SPAN_ERRORS = Event(
    "span.errored",
    "One row for each failed span of any type, a failed root included.",
    schema.SPAN_ERRORS,
    _by_name(_dimension("span_name", "The span's name."), TRACE_ID, _SPAN_ID, *_FROM_A_TRACE),
)

REPORTED_EVENTS = {
    name: Event(name, "", schema.ISSUE_EVENTS, _by_name(*ON_EVERY_EVENT))
    for name in enum_words(EventKind.DESCRIPTOR).values()
}
ISSUE_EVENTS = [event for name, event in REPORTED_EVENTS.items() if name.startswith("issue.")]

EVENTS = {
    event.name: event for event in (TRACES, GENERATIONS, TOOL_CALLS, SPAN_ERRORS, *ISSUE_EVENTS)
}
