"""A normalised trace. As JSON it is the document that is stored, and that learning reads."""

from datetime import datetime
from typing import Any, Literal

import msgspec

MAX_SPANS = 20_000
# Of a trace's id and agent. Other labels are cut to this length where they are grouped or filtered.
MAX_LABEL_CHARACTERS = 500

Status = Literal["OK", "ERROR"]
SpanType = Literal["span", "generation", "tool"]


class Usage(msgspec.Struct, omit_defaults=True, gc=False):
    """Input includes cached tokens, and output includes reasoning. One of the two is known."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    reasoning_output_tokens: int | None = None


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


encode_document = msgspec.json.Encoder().encode
decode_document = msgspec.json.Decoder(Trace).decode


def shorten(label: str | None) -> str:
    return label[:MAX_LABEL_CHARACTERS] if label else ""
