"""Reads an export request into the pieces of traces that it holds."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from tracewatch_analytics.ingest.arrivals import MAX_TRACE_MIB, Arrival
from tracewatch_analytics.otlp.assembly import assemble, merge
from tracewatch_analytics.otlp.attributes import read_attributes
from tracewatch_analytics.otlp.spans import read_span
from tracewatch_analytics.storage.tables import TraceState
from tracewatch_analytics.traces.trace import MAX_SPANS, Span, Trace
from tracewatch_common.errors import InvalidInput, TooLarge

MAX_REQUEST_SPANS = 200_000

BAD_ID = "A trace id must have 16 bytes and a span id 8 (in JSON, as hex), and not be all zeros"
TRACE_FULL = f"A trace may hold at most {MAX_SPANS:,} spans and {MAX_TRACE_MIB} MiB"
_ZERO_TRACE_ID, _ZERO_SPAN_ID = bytes(16), bytes(8)


@dataclass
class Export:
    arrivals: list[Arrival] = field(default_factory=list)
    # How many spans were refused, by the reason.
    rejected: Counter[str] = field(default_factory=Counter)


def read_export(serialized: bytes, now: datetime) -> Export:
    try:
        request = ExportTraceServiceRequest.FromString(serialized)
    except DecodeError:
        raise InvalidInput("The request is not a valid ExportTraceServiceRequest") from None
    scopes = (scope for each in request.resource_spans for scope in each.scope_spans)
    if sum(len(scope.spans) for scope in scopes) > MAX_REQUEST_SPANS:
        raise TooLarge(f"A request may hold at most {MAX_REQUEST_SPANS:,} spans")
    export = Export()
    parts: dict[str, list[Trace]] = {}
    for of_resource in request.resource_spans:
        resource = read_attributes(of_resource.resource.attributes) or None
        for trace_id, spans in _spans_by_trace(of_resource, now, export).items():
            part = assemble(trace_id.hex(), spans.values(), resource)
            parts.setdefault(part.id, []).append(part)

    size = 0
    for own in parts.values():
        trace = own[0] if len(own) == 1 else merge(own)
        if len(trace.spans) > MAX_SPANS:
            export.rejected[TRACE_FULL] += len(trace.spans)
            continue
        for span in trace.spans:
            if span.started_at is now:  # It came without a start.
                span.started_at = trace.started_at
        state = TraceState.ROOTED if trace.root_span_id else TraceState.ROOTLESS
        export.arrivals.append(Arrival.of(trace, state))
        # Each trace repeats its resource, so a small request can stand for a great deal.
        size += len(export.arrivals[-1].document)
        if size > MAX_TRACE_MIB << 20:
            raise TooLarge(f"The request's traces would take over {MAX_TRACE_MIB} MiB as JSON")
    return export


def _spans_by_trace(
    of_resource: ResourceSpans, now: datetime, export: Export
) -> dict[bytes, dict[bytes, Span]]:
    traces: dict[bytes, dict[bytes, Span]] = {}
    for of_scope in of_resource.scope_spans:
        for sent in of_scope.spans:
            trace_id, span_id = sent.trace_id, sent.span_id
            if (
                len(trace_id) != 16
                or len(span_id) != 8
                or trace_id == _ZERO_TRACE_ID
                or span_id == _ZERO_SPAN_ID
            ):
                export.rejected[BAD_ID] += 1
            elif span_id not in (spans := traces.setdefault(trace_id, {})):
                spans[span_id] = read_span(sent, now)
    return traces
