"""Reads one OpenTelemetry span, in whichever convention it is written."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from opentelemetry.proto.trace.v1 import trace_pb2

from tracewatch_analytics.ingest.conventions import CALL_NAMES, Names, Vocabulary
from tracewatch_analytics.ingest.times import LATEST_SECOND
from tracewatch_analytics.ingest.usage import read_usage
from tracewatch_analytics.ingest.values import read_label
from tracewatch_analytics.otlp.attributes import (
    Attributes,
    read_attributes,
    take_messages,
    unfold_json,
)
from tracewatch_analytics.otlp.langfuse import read_usage_details
from tracewatch_analytics.traces.trace import Span, SpanType, shorten

SPAN_NAMES: Names = {
    "kind": (
        "openinference.span.kind",
        "ai.operationId",
        "gen_ai.operation.name",
        "llm.request.type",
        "traceloop.span.kind",
        "langfuse.observation.type",
    ),
    "tool_name": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"),
    "input": (
        "gen_ai.input.messages",
        "gen_ai.tool.call.arguments",
        "langfuse.observation.input",
        "input.value",
        "traceloop.entity.input",
        "ai.toolCall.args",
        "ai.prompt.messages",
        "ai.prompt",
    ),
    "output": (
        "gen_ai.output.messages",
        "gen_ai.tool.call.result",
        "langfuse.observation.output",
        "output.value",
        "traceloop.entity.output",
        "ai.toolCall.result",
        "ai.response.text",
        "ai.response.object",
        "ai.response.toolCalls",
    ),
    "first_input_message": (
        *("llm.input_messages.0.message.role", "llm.input_messages.0.message.content"),
        *("gen_ai.prompt.0.role", "gen_ai.prompt.0.content"),
    ),
    "first_output_message": (
        *("llm.output_messages.0.message.role", "llm.output_messages.0.message.content"),
        *("gen_ai.completion.0.role", "gen_ai.completion.0.content"),
    ),
    "usage_details": ("langfuse.observation.usage_details",),
}
GENERATION_KINDS = {
    *("chat", "text_completion", "generate_content", "embeddings"),
    *("llm", "embedding", "completion", "generation", "dogenerate", "dostream", "doembed"),
}
TOOL_KINDS = {"execute_tool", "tool", "toolcall"}
# Vercel's AI SDK names the provider's API as well: "openai.chat".
API_SUFFIX = re.compile(r"\.(chat|responses|messages|completion|embedding|generative-ai)$")

_VOCABULARY = Vocabulary({**SPAN_NAMES, **CALL_NAMES})
_FAILED = trace_pb2.Status.STATUS_CODE_ERROR
_NO_PARENT = ("", "0" * 16)
_LATEST_NANOSECOND = LATEST_SECOND * 10**9


def read_span(sent: trace_pb2.Span, default_start: datetime) -> Span:
    attributes = read_attributes(sent.attributes)
    names = _VOCABULARY.locate(attributes)
    facts = {fact: attributes[name] for fact, name in names.items()}
    kind = facts.get("kind")
    span = Span(
        sent.span_id.hex(),
        read_label(sent.name) or "unknown",
        _span_type(shorten(kind)) if type(kind) is str else "span",
        "OK",
        default_start,
    )
    parent_id = sent.parent_span_id.hex()
    # Langfuse exports only its own spans, and marks the outermost.
    if parent_id not in _NO_PARENT and not attributes.get("langfuse.internal.is_app_root"):
        span.parent_id = parent_id
    _read_times(span, sent.start_time_unix_nano, sent.end_time_unix_nano)
    _read_outcome(span, sent, attributes)
    if facts:
        _read_call(span, facts)
        _move_text(span, attributes, names)
    span.attributes = attributes or None
    return span


@lru_cache(256)
def _span_type(kind: str) -> SpanType:
    word = kind.rpartition(".")[2].lower()
    return "generation" if word in GENERATION_KINDS else "tool" if word in TOOL_KINDS else "span"


def _read_times(span: Span, start: int, end: int) -> None:
    if 0 < end < _LATEST_NANOSECOND:
        span.ended_at = datetime.fromtimestamp(end // 1000 / 1e6, UTC)
    if 0 < start < _LATEST_NANOSECOND:
        span.started_at = datetime.fromtimestamp(start // 1000 / 1e6, UTC)
        if span.ended_at and start <= end:
            span.duration_ms = (end - start) / 1e6


def _read_outcome(span: Span, sent: trace_pb2.Span, attributes: Attributes) -> None:
    events = [_read_event(event) for event in sent.events] if sent.events else None
    if events:
        span.metadata = {"events": events}
    failed = sent.status.code == _FAILED
    if failed or attributes.get("langfuse.observation.level") == "ERROR":
        raised = [event["attributes"] for event in events or () if event["name"] == "exception"]
        span.status = "ERROR"
        span.error = (
            sent.status.message
            or attributes.get("langfuse.observation.status_message")
            or (
                raised and (raised[-1].get("exception.message") or raised[-1].get("exception.type"))
            )
            or attributes.get("error.type")
        )


def _read_event(event: trace_pb2.Span.Event) -> dict[str, Any]:
    return {"name": event.name, "attributes": read_attributes(event.attributes)}


def _read_call(span: Span, facts: dict[str, Any]) -> None:
    if span.type == "tool":
        span.tool_name = read_label(facts.get("tool_name")) or span.name
    if "model" in facts:
        span.model = read_label(facts["model"])
    if "provider" in facts:
        span.provider = API_SUFFIX.sub("", read_label(facts["provider"]) or "") or None
    if "usage_details" in facts:
        span.usage = read_usage(read_usage_details(facts["usage_details"]))
    span.usage = span.usage or read_usage(facts)


def _move_text(span: Span, attributes: Attributes, names: Mapping[str, str]) -> None:
    """The attributes that become the input and the output are not stored a second time."""
    span.input = _take_text(attributes, names.get("first_input_message"), names.get("input"))
    span.output = _take_text(attributes, names.get("first_output_message"), names.get("output"))
    if span.type == "tool":
        # A tool's text often comes encoded as JSON, whereas a reply in quotation marks means them.
        span.output = unfold_json(span.output, openings=('"',))


def _take_text(attributes: Attributes, first_message: str | None, whole: str | None) -> Any:
    """Messages have one shape for every model, which a raw request or response does not."""
    if first_message is not None:
        return take_messages(attributes, first_message[: first_message.index(".0.") + 1])
    return None if whole is None else unfold_json(attributes.pop(whole))
