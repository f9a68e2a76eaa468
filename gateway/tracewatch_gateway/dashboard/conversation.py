"""Inputs and outputs, which are any JSON, as the turns of a conversation for a person to read."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from tracewatch.traces.v1.trace_pb2 import SPAN_TYPE_GENERATION, SPAN_TYPE_TOOL, Span, Trace

RAW_FIELDS = ("input", "output", "error", "attributes", "metadata")
# A page stays light whatever a trace holds. The API has the rest.
MAX_TEXT_CHARACTERS = 20_000
MAX_TURNS = 100

PART_KEYS = ("content", "parts", "tool_calls")
ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}


class Turn(NamedTuple):
    # "user", "assistant", "system", "tool", "error", "note", or whatever the sender calls it.
    role: str
    text: str
    # For a tool call: the tool, and the text of its arguments.
    tool: str = ""
    arguments: str = ""


def trace_turns(trace: Trace) -> list[Turn]:
    """What was asked, the tools that were called, and the answer."""
    generations = [span for span in trace.spans if span.type == SPAN_TYPE_GENERATION]
    asked = trace.input or (generations[0].input if generations else b"")
    answered = trace.output or (generations[-1].output if generations else b"")
    calls = [span for span in trace.spans if span.type == SPAN_TYPE_TOOL]
    return [
        *_latest(list(_turns(_parse(asked), "user"))),
        *map(_tool_turn, calls[:MAX_TURNS]),
        *_left_out(len(calls), "later tool calls"),
        *_latest(list(_turns(_parse(answered), "assistant"))),
        *_turns(_parse(trace.error), "error"),
    ]


def span_turns(span: Span) -> list[Turn]:
    if span.type == SPAN_TYPE_TOOL:
        return [_tool_turn(span)]
    speakers = ("user", "assistant") if span.type == SPAN_TYPE_GENERATION else ("input", "output")
    fields = zip((span.input, span.output, span.error), (*speakers, "error"), strict=True)
    return _latest([turn for raw, role in fields for turn in _turns(_parse(raw), role)])


def indented(raw: bytes) -> str:
    return _json_text(_parse(raw), indent=2)


def _tool_turn(span: Span) -> Turn:
    role, result = ("error", span.error) if span.error else ("tool", span.output)
    return Turn(role, _text(_parse(result)), span.tool_name, _text(_parse(span.input)))


def _turns(value: Any, role: str) -> Iterator[Turn]:
    """Reads the message shapes of the common model APIs. Anything else is one turn of JSON."""
    match value:
        case None | "" | []:
            return
        case {"messages": list(inner)} | {"choices": list(inner)} | {"message": dict(inner)}:
            yield from _turns(inner, role)
        case [{"role": str()} | {"message": dict()}, *_]:
            for message in value:
                yield from _turns(message, role)
        case {"role": str(named)} if value.keys() & PART_KEYS:
            parts = chain(*(_listed(value.get(key)) for key in PART_KEYS))
            for part in parts:
                yield _part_turn(part, ROLES.get(named, named))
        case _:
            yield Turn(role, _text(value))


def _part_turn(part: Any, role: str) -> Turn:
    match part:
        case {"text": str(text)} | {"type": "text" | "reasoning", "content": str(text)}:
            return Turn(role, _cut(text))
        case {"function": dict(call)}:
            return _part_turn(call, role)
        case {"name": str(tool), "arguments": given} | {"name": str(tool), "input": given}:
            return Turn("tool", "", tool, _text(given))
        case {"type": "tool_result", "content": result} | {"response": result}:
            return Turn("tool", _text(result))
    return Turn(role, _text(part))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _latest(turns: list[Turn]) -> list[Turn]:
    return [*_left_out(len(turns), "earlier messages"), *turns[-MAX_TURNS:]]


def _left_out(total: int, what: str) -> list[Turn]:
    return [Turn("note", f"{total - MAX_TURNS:,} {what} are not shown")] * (total > MAX_TURNS)


def _parse(raw: bytes) -> Any:
    return json.loads(raw) if raw else None


def _text(value: Any) -> str:
    if value is None:
        return ""
    return _cut(value) if isinstance(value, str) else _json_text(value)


def _json_text(value: Any, indent: int | None = None) -> str:
    pieces = json.JSONEncoder(ensure_ascii=False, indent=indent).iterencode(value)
    return _cut("".join(islice(pieces, MAX_TEXT_CHARACTERS + 1)))


def _cut(text: str) -> str:
    shown = text[:MAX_TEXT_CHARACTERS].encode(errors="replace").decode()
    return shown if len(text) <= MAX_TEXT_CHARACTERS else f"{shown}… (cut short)"
