"""A normalised trace. As JSON it is the document that is stored."""

from datetime import datetime
from typing import Any, Literal

import msgspec

# The spans of a document with a lower version are interpreted again when it is read.
DOCUMENT_VERSION = 1
MAX_SPANS = 20_000
# Of a trace's id and agent. Other labels are cut to this length where they are grouped or filtered.
MAX_LABEL_CHARACTERS = 500

Status = Literal["OK", "ERROR"]
SpanType = Literal["span", "generation", "tool"]


class Usage(msgspec.Struct, omit_defaults=True, gc=False):
    """Input includes cached tokens, and output includes reasoning."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    reasoning_output_tokens: int | None = None
    # The part of the cache writes that is kept for an hour, and costs more.
    cache_creation_1h_input_tokens: int | None = None
    # None for the provider's standard tier.
    service_tier: str | None = None
    reported_cost_usd: float | None = None

    @property
    def cached_tokens(self) -> int:
        return (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)


class Span(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    name: str
    type: SpanType
    status: Status
    started_at: datetime
    # As sent, since the parent may yet arrive.
    parent_id: str | None = None
    ended_at: datetime | None = None
    duration_ms: float | None = None
    input: Any = None
    output: Any = None
    error: Any = None
    model: str | None = None
    provider: str | None = None
    tool_name: str | None = None
    usage: Usage | None = None
    attributes: dict[str, Any] | None = None
    metadata: Any = None
    # The instrumentation scope, which names the library that recorded it.
    scope: str | None = None
    # The name of its entry in the table of senders.
    sender: str | None = None
    # The agent that it says it belongs to. Spans beneath it belong to the same, unless they say.
    agent: str | None = None
    # The graph, crew or function that it runs, which names the trace if no agent does.
    workflow: str | None = None
    # It is a whole run of an agent, so its input is what was asked and its output the answer.
    is_run: bool = False
    # It is a guardrail, an evaluator, a retriever or an embedding, and no part of the chat.
    is_aside: bool = False
    # It stopped to wait for a person.
    is_paused: bool = False
    has_remote_parent: bool = False
    # It stands in for a span that log records point to, and that has not come.
    is_from_logs: bool = False


class Log(msgspec.Struct, gc=False):
    """A log record with messages. It may come before or after its span."""

    # A digest, by which a repeat is known.
    id: str
    span_id: str
    time: datetime
    name: str
    attributes: dict[str, Any]


class Trace(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    name: str
    started_at: datetime
    spans: list[Span]
    # None while an OpenTelemetry trace has no root.
    status: Status | None = None
    # The span that stands for the whole trace. A native trace is its own root.
    root_span_id: str | None = None
    ended_at: datetime | None = None
    duration_ms: float | None = None
    input: Any = None
    output: Any = None
    error: Any = None
    thread_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    environment: str | None = None
    metadata: Any = None
    is_paused: bool = False
    logs: list[Log] = []
    version: int = 0

    @property
    def is_native(self) -> bool:
        return self.root_span_id is None and self.status is not None


encode_document = msgspec.json.Encoder().encode
decode_document = msgspec.json.Decoder(Trace).decode


def shorten(label: str | None) -> str:
    return label[:MAX_LABEL_CHARACTERS] if label else ""
