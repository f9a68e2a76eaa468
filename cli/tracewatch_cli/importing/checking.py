"""Reads a record with the server's own code, to learn what it would store."""

from typing import NamedTuple

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tracewatch_analytics.ingest.native import parse_json, read_trace
from tracewatch_analytics.ingest.warnings import find_warnings
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.otlp.logs import read_logs_export
from tracewatch_analytics.otlp.merging import merge
from tracewatch_analytics.traces.trace import Trace, decode_document
from tracewatch_cli.importing.reading import TOO_LARGE
from tracewatch_cli.importing.records import Piece, Record
from tracewatch_cli.importing.report import Report
from tracewatch_common.census import require_few_json_values
from tracewatch_common.channels import MAX_REQUEST_BYTES
from tracewatch_common.clock import utc_now
from tracewatch_common.errors import InvalidInput, TooLarge
from tracewatch_gateway.otlp_json import read_json_export

_SPANS = b'{"resourceSpans":[%b]}', ExportTraceServiceRequest, read_export
_LOGS = b'{"resourceLogs":[%b]}', ExportLogsServiceRequest, read_logs_export


class Checked(NamedTuple):
    trace: Trace
    warnings: list[str]


def check(record: Record, report: Report) -> Checked | None:
    """For a native trace or one with spans. None if any of it would be refused, as is reported."""
    place, now = record.place, utc_now()
    try:
        if record.native:
            body = _as_request(b'{"project_id":"%b","traces":[%%b]}' % (b"0" * 36), record.native)
            require_few_json_values(body)
            [sent] = parse_json(body, "The trace")["traces"]
            trace = read_trace(sent, now)
            return Checked(trace, find_warnings(sent, trace, now))
        parts = []
        for pieces, (template, kind, read) in [(record.spans, _SPANS), (record.logs, _LOGS)]:
            serialized = []
            for piece in pieces:
                place = piece.place
                request: Message = read_json_export(_as_request(template, piece), kind)
                serialized.append(request.SerializeToString())
            # Messages that are put end to end read as one, with their lists joined.
            place, export = record.place, read(b"".join(serialized), now)
            if export.rejected:
                raise InvalidInput("; ".join(export.rejected))
            parts += [decode_document(arrival.document) for arrival in export.arrivals]
        return Checked(merge(parts), [])
    except (InvalidInput, TooLarge) as refusal:
        report.reject(place, str(refusal))
        return None


def _as_request(template: bytes, piece: Piece) -> bytes:
    body = template % piece.json
    if len(body) > MAX_REQUEST_BYTES:
        raise TooLarge(TOO_LARGE)
    return body
