"""Traces in the ingest format, as analytics reads them for the judge."""

from datetime import UTC, datetime

from tracewatch_analytics.conversation.protos import conversation_of
from tracewatch_analytics.ingest.native import read_trace

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def read(trace):
    return conversation_of(read_trace({"name": "agent", **trace}, NOW))
