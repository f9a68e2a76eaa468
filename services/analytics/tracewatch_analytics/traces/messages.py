"""A stored trace as the API shows it."""

from typing import Any

import msgspec

from tracewatch.traces.v1 import trace_pb2 as pb
from tracewatch_analytics.traces.trace import Span, Trace, Usage
from tracewatch_analytics.traces.tree import parents_of
from tracewatch_common.clock import to_timestamp

STATUSES = {"OK": pb.STATUS_OK, "ERROR": pb.STATUS_ERROR, "": pb.STATUS_UNSPECIFIED}
SPAN_TYPES = {
    "span": pb.SPAN_TYPE_SPAN,
    "generation": pb.SPAN_TYPE_GENERATION,
    "tool": pb.SPAN_TYPE_TOOL,
}


def to_message(trace: Trace, stats: pb.TraceStats) -> pb.Trace:
    parents = parents_of(trace)
    return pb.Trace(
        **_step_fields(trace),
        thread_id=trace.thread_id,
        user_id=trace.user_id,
        release=trace.release,
        environment=trace.environment,
        spans=[_span_message(span, parents[span.id]) for span in trace.spans],
        stats=stats,
    )


def _span_message(span: Span, parent_id: str | None) -> pb.Span:
    return pb.Span(
        **_step_fields(span),
        parent_id=parent_id,
        type=SPAN_TYPES[span.type],
        model=span.model,
        provider=span.provider,
        tool_name=span.tool_name,
        usage=_usage_message(span.usage) if span.usage else None,
        attributes=_json(span.attributes),
    )


def _usage_message(usage: Usage) -> pb.Usage:
    """With its total, a usage that is sent again is known to include its cached tokens."""
    counts = [count for count in (usage.input_tokens, usage.output_tokens) if count is not None]
    return pb.Usage(**msgspec.structs.asdict(usage), total_tokens=sum(counts) if counts else None)


def _step_fields(step: Trace | Span) -> dict[str, Any]:
    return {
        "id": step.id,
        "name": step.name,
        "status": STATUSES[step.status or ""],
        "started_at": to_timestamp(step.started_at),
        "ended_at": to_timestamp(step.ended_at),
        "duration_ms": step.duration_ms,
        "input": _json(step.input),
        "output": _json(step.output),
        "error": _json(step.error),
        "metadata": _json(step.metadata),
    }


def _json(value: Any) -> bytes:
    return b"" if value is None else msgspec.json.encode(value)
