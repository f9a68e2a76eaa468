"""Messages that come as the events of a span, or as log records that point to it."""

from collections.abc import Sequence
from typing import Any

from tracewatch_analytics.ingest.senders.sender import Attributes
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Span

# With `name` and `attributes`. A log record's body is among the attributes.
Event = dict[str, Any]

ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
CHOICE = "gen_ai.choice"
INPUT_KEYS = ("gen_ai.input.messages", "gen_ai.prompt")
OUTPUT_KEYS = ("gen_ai.output.messages", "gen_ai.completion")
INSTRUCTIONS = "gen_ai.system_instructions"
MESSAGE_KEYS = ("role", "content", "tool_calls", "id", "tool_call_id", "name", "finish_reason")


def holds_messages(event: Event) -> bool:
    name, attributes = event["name"], event["attributes"]
    if type(name) is str and (name in ROLES or name == CHOICE):
        return True
    return any(key in attributes for key in (*INPUT_KEYS, *OUTPUT_KEYS, INSTRUCTIONS))


def read_events(span: Span, events: Sequence[Event]) -> list[Event]:
    """Gives the span whichever of its input and output it lacks. Returns the other events."""
    others, given, returned = [], [], []
    for event in events:
        if not holds_messages(event):
            others.append(event)
            continue
        name, fields = event["name"], _fields(event["attributes"])
        if name in ROLES:
            given.append(_message(ROLES[name], fields))
        elif name == CHOICE and not fields.get("index"):
            returned.append(_choice(fields))
        given += _listed(fields, INPUT_KEYS, "user")
        returned += _listed(fields, OUTPUT_KEYS, "assistant")
        if INSTRUCTIONS in fields:
            span.attributes = {INSTRUCTIONS: fields[INSTRUCTIONS], **(span.attributes or {})}
    if span.input is None and given:
        span.input = _of_a_tool(given[0], "arguments") if span.type == "tool" else given
    if span.output is None and returned:
        span.output = _of_a_tool(returned[0], "response") if span.type == "tool" else returned
    return others


def _fields(attributes: Attributes) -> Attributes:
    """Semantic Kernel and Azure's clients put an event's fields in one JSON attribute."""
    inner = unfold_json(attributes.get("gen_ai.event.content"))
    return attributes | inner if type(inner) is dict else attributes


def _message(role: str, fields: Attributes) -> Attributes:
    content = fields.get("content")
    if type(content) is dict and "parts" in content:
        # Google's events are all named for the user, and hold a message with its real role.
        return {"role": role, **content}
    message = {"role": role} | {key: fields[key] for key in MESSAGE_KEYS if key in fields}
    # Strands gives a list of parts as JSON, and a tool's arguments likewise.
    if type(unfolded := unfold_json(content)) is list or role == "tool":
        message["content"] = unfolded
    return message


def _choice(fields: Attributes) -> Attributes:
    message = fields.get("message", fields.get("content"))
    if type(message) is not dict or "parts" in message:
        message = {"content": message}
    own = {key: fields[key] for key in ("tool_calls", "finish_reason") if key in fields}
    return _message("assistant", own | message)


def _listed(fields: Attributes, keys: Sequence[str], role: str) -> list[Any]:
    value = next((unfold_json(fields[key]) for key in keys if key in fields), None)
    if type(value) is str:
        return [{"role": role, "content": value}]
    return value if type(value) is list else [value] if value else []


def _of_a_tool(message: Any, key: str) -> Any:
    match message:
        case {"parts": [dict(part), *_]} if key in part:
            return part[key]
        case {"content": content}:
            return content
    return message
