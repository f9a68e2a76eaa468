"""OTLP requests written by hand."""

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
# 2026-03-01T12:00:00Z
NOON = 1_772_366_400
VALUE_FIELDS = {str: "string_value", int: "int_value", float: "double_value", bool: "bool_value"}


def pairs(attributes):
    return [
        {"key": key, "value": {VALUE_FIELDS[type(value)]: value}}
        for key, value in (attributes or {}).items()
    ]


def span(number, parent=None, attributes=None, trace_id=TRACE_ID, **fields):
    """Span `number` begins that many seconds after noon, and takes half a second."""
    return {
        "trace_id": bytes.fromhex(trace_id),
        "span_id": number.to_bytes(8),
        "parent_span_id": parent.to_bytes(8) if parent else b"",
        "name": f"span {number}",
        "start_time_unix_nano": (NOON + number) * 10**9,
        "end_time_unix_nano": (NOON + number) * 10**9 + 500_000_000,
        "attributes": pairs(attributes),
        **fields,
    }


def export(*spans, resource=None):
    of_resource = {"resource": {"attributes": pairs(resource)}, "scope_spans": [{"spans": spans}]}
    return ExportTraceServiceRequest(resource_spans=[of_resource]).SerializeToString()
