"""Turns a stored document into the trace that is counted and shown."""

from tracewatch_analytics.ingest.senders.metadata import application_metadata
from tracewatch_analytics.ingest.senders.outcomes import settle_outcome
from tracewatch_analytics.ingest.senders.reading import interpret
from tracewatch_analytics.ingest.senders.table import senders_in
from tracewatch_analytics.otlp.assembly import assemble
from tracewatch_analytics.otlp.logs import read_logs_into
from tracewatch_analytics.traces.trace import DOCUMENT_VERSION, Trace, decode_document
from tracewatch_analytics.traces.tree import outermost_first


def open_document(document: bytes) -> Trace:
    """For showing a trace. One that an earlier release stored is as that release read it."""
    trace = joined(decode_document(document))
    if trace.version and not trace.is_native:
        own = application_metadata(outermost_first(trace))
        trace.metadata = (trace.metadata or {}) | own or None
    return trace


def decode_current(document: bytes) -> Trace:
    """The stored trace, with its spans as this release reads them."""
    trace = decode_document(document)
    if trace.version == DOCUMENT_VERSION:
        return trace
    if trace.is_native:
        settle_outcome(trace)
        for span in trace.spans:
            settle_outcome(span)
        trace.version = DOCUMENT_VERSION
        return trace
    for span in trace.spans:
        interpret(span)
    return assemble(trace.id, trace.spans, trace.metadata)


def joined(trace: Trace) -> Trace:
    """Reads what takes several spans or log records together. It changes the trace's spans.

    That is never stored, since they may come in any order and any of them may come again.
    """
    if trace.is_native or not trace.version:
        return trace
    joins = [sender.join for sender in senders_in(trace) if sender.join]
    if not (joins or trace.logs):
        return trace
    spans = {span.id: span for span in trace.spans}
    read_logs_into(spans, trace.logs)
    for join in joins:
        join(spans, trace.logs)
    return assemble(trace.id, spans.values(), trace.metadata, trace.logs)
