"""Reads the log records that hold a trace's messages, and gives those to their spans."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from tracewatch_analytics.ingest.senders.events import Event, holds_messages, read_events
from tracewatch_analytics.ingest.senders.reading import interpret
from tracewatch_analytics.ingest.senders.table import LOG_NAMES
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.otlp.assembly import assemble
from tracewatch_analytics.otlp.attributes import read_attributes, read_value
from tracewatch_analytics.otlp.export import MAX_REQUEST_SPANS, Export, are_valid_ids
from tracewatch_analytics.otlp.spans import read_time
from tracewatch_analytics.traces.trace import Log, Span, Trace
from tracewatch_common.errors import InvalidInput, TooLarge

NO_SPAN = "A log record with messages must have the ids of its span: export traces too"
# Google's ADK names the user only on its log records.
LABELS = ("user.id", "session.id", "gen_ai.conversation.id")


def read_logs_export(serialized: bytes, now: datetime) -> Export:
    """An application's other logs often share the exporter, and are passed over."""
    try:
        request = ExportLogsServiceRequest.FromString(serialized)
    except DecodeError:
        raise InvalidInput("The request is not a valid ExportLogsServiceRequest") from None
    scopes = (scope for each in request.resource_logs for scope in each.scope_logs)
    if sum(len(scope.log_records) for scope in scopes) > MAX_REQUEST_SPANS:
        raise TooLarge(f"A request may hold at most {MAX_REQUEST_SPANS:,} log records")
    export = Export()
    parts: list[Trace] = []
    seen: Counter[str] = Counter()
    for of_resource in request.resource_logs:
        resource = read_attributes(of_resource.resource.attributes) or None
        logs: dict[str, list[Log]] = {}
        for record in (record for each in of_resource.scope_logs for record in each.log_records):
            log = _read_record(record, now)
            if not (log.name in LOG_NAMES or holds_messages(_as_event(log))):
                continue
            if are_valid_ids(record.trace_id, record.span_id):
                # A chat may say the same thing twice within one tick of a coarse clock.
                seen[log.id] += 1
                log.id += str(seen[log.id])
                logs.setdefault(record.trace_id.hex(), []).append(log)
            else:
                export.rejected[NO_SPAN] += 1
        parts += [assemble(trace_id, (), resource, own) for trace_id, own in logs.items()]
    export.add(parts, now)
    return export


def read_logs_into(spans: dict[str, Span], logs: Sequence[Log]) -> None:
    """Records whose span never came make a span of their own, so that their text is not lost."""
    by_span = attrgetter("span_id")
    for span_id, group in groupby(sorted(logs, key=by_span), by_span):
        own = list(group)
        span = spans.get(span_id) or spans.setdefault(span_id, _stand_in(own))
        read_events(span, [_as_event(log) for log in own])
        if labels := {k: log.attributes[k] for log in own for k in LABELS if k in log.attributes}:
            span.attributes = labels | (span.attributes or {})


def _as_event(log: Log) -> Event:
    return {"name": log.name, "attributes": log.attributes}


def _read_record(record: LogRecord, now: datetime) -> Log:
    attributes = read_attributes(record.attributes)
    body = unfold_json(read_value(record.body))
    name = record.event_name or str(attributes.get("event.name", ""))
    if type(body) is dict:
        attributes |= body
    elif type(body) is str and body in LOG_NAMES:
        name = body
    elif body:
        attributes["content"] = body
    # The same record sent again has the same bytes.
    digest = hashlib.blake2b(record.SerializeToString(), digest_size=8).hexdigest()
    return Log(
        id=digest,
        span_id=record.span_id.hex(),
        time=read_time(record.time_unix_nano or record.observed_time_unix_nano) or now,
        name=name,
        attributes=attributes,
    )


def _stand_in(logs: list[Log]) -> Span:
    span = Span(logs[0].span_id, "log records", "span", "OK", logs[0].time, is_from_logs=True)
    span.attributes = {
        key: value
        for log in logs
        for key, value in log.attributes.items()
        if "." in key and not key.endswith(".messages")
    }
    interpret(span)
    span.is_run = span.type == "span"
    return span
