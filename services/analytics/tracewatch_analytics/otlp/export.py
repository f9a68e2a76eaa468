"""Reads an export request into the pieces of traces that it holds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from tracewatch_analytics.ingest.arrivals import MAX_TRACE_MIB, Arrival
from tracewatch_analytics.otlp.assembly import assemble
from tracewatch_analytics.otlp.attributes import read_attributes
from tracewatch_analytics.otlp.merging import add_span, merge
from tracewatch_analytics.otlp.spans import read_span
from tracewatch_analytics.storage.tables import TraceState
from tracewatch_analytics.traces.trace import MAX_SPANS, Span, Trace, shorten
from tracewatch_common.errors import InvalidInput, TooLarge

MAX_REQUEST_SPANS = 200_000

BAD_ID = "A trace id must have 16 bytes and a span id 8 (in JSON, as hex), and not be all zeros"
TRACE_FULL = f"A trace may hold at most {MAX_SPANS:,} spans and {MAX_TRACE_MIB} MiB"
_ZERO_TRACE_ID, _ZERO_SPAN_ID = bytes(16), bytes(8)


@dataclass
class Export:
    arrivals: list[Arrival] = field(default_factory=list)
    # How many spans or log records were refused, by the reason.
    rejected: Counter[str] = field(default_factory=Counter)

    def add(self, parts: Iterable[Trace], now: datetime) -> None:
        """Makes one arrival of each trace's parts."""
        by_trace: dict[str, list[Trace]] = {}
        for part in parts:
            by_trace.setdefault(part.id, []).append(part)
        size = 0
        for own in by_trace.values():
            trace = own[0] if len(own) == 1 else merge(own)
            if len(trace.spans) > MAX_SPANS:
                self.rejected[TRACE_FULL] += len(trace.spans)
                continue
            for span in trace.spans:
                if span.started_at is now:  # It came without a start.
                    span.started_at = trace.started_at
            self.arrivals.append(arrival_of(trace))
            # Each trace repeats its resource, so a small request can stand for a great deal.
            size += len(self.arrivals[-1].document)
            if size > MAX_TRACE_MIB << 20:
                raise TooLarge(f"The request's traces would take over {MAX_TRACE_MIB} MiB as JSON")


def read_export(serialized: bytes, now: datetime) -> Export:
    try:
        request = ExportTraceServiceRequest.FromString(serialized)
    except DecodeError:
        raise InvalidInput("The request is not a valid ExportTraceServiceRequest") from None
    scopes = (scope for each in request.resource_spans for scope in each.scope_spans)
    if sum(len(scope.spans) for scope in scopes) > MAX_REQUEST_SPANS:
        raise TooLarge(f"A request may hold at most {MAX_REQUEST_SPANS:,} spans")
    export = Export()
    parts = []
    for of_resource in request.resource_spans:
        resource = read_attributes(of_resource.resource.attributes) or None
        for trace_id, spans in _spans_by_trace(of_resource, now, export).items():
            parts.append(assemble(trace_id.hex(), spans.values(), resource))
    export.add(parts, now)
    return export


def arrival_of(part: Trace) -> Arrival:
    return Arrival.of(part, TraceState.ROOTED if part.root_span_id else TraceState.ROOTLESS)


def are_valid_ids(trace_id: bytes, span_id: bytes) -> bool:
    has_lengths = len(trace_id) == 16 and len(span_id) == 8
    return has_lengths and trace_id != _ZERO_TRACE_ID and span_id != _ZERO_SPAN_ID


def _spans_by_trace(
    of_resource: ResourceSpans, now: datetime, export: Export
) -> dict[bytes, dict[str, Span]]:
    traces: dict[bytes, dict[str, Span]] = {}
    for of_scope in of_resource.scope_spans:
        scope = shorten(of_scope.scope.name) or None
        for sent in of_scope.spans:
            trace_id = sent.trace_id
            if are_valid_ids(trace_id, sent.span_id):
                add_span(traces.setdefault(trace_id, {}), read_span(sent, scope, now))
            else:
                export.rejected[BAD_ID] += 1
    return traces
