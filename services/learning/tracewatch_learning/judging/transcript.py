"""Reads a trace as what was said and done in it, whatever shape its sender gave it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tracewatch_common.census import require_few_json_values
from tracewatch_common.errors import TooLarge

Document = Mapping[str, Any]
Role = Literal["user", "agent", "other"]

MAX_TEXT = 100_000  # Characters read of one input or output.
ROLES: dict[str, Role] = {
    **dict.fromkeys(["user", "human", "customer"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "agent", "bot"], "agent"),
    **dict.fromkeys(["system", "developer", "tool", "function"], "other"),
}
TEXT_KEYS = (
    *("content", "parts", "text", "message", "query", "question", "prompt"),
    *("input", "answer", "response", "reply", "output"),
)
MESSAGE_LIST_KEYS = ("messages", "contents", "choices", "message", "input")
ATTACHMENT = re.compile("tool|function|image|audio|file|blob|thinking|reasoning")
BLOB = re.compile(r"data:[\w/+.-]+;base64,\S*")
SURROGATE = re.compile("[\ud800-\udfff\0]")
SPEAKER_LABEL = re.compile(rf"^({'|'.join(ROLES)}):[ \t]*", re.IGNORECASE | re.MULTILINE)


class Message(NamedTuple):
    role: Role
    text: str


@dataclass(frozen=True, slots=True)
class Turn:
    text: str
    span_id: str | None
    calls_before: int = 0


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    arguments: Any
    result: str
    failed: bool
    span_id: str | None


@dataclass(frozen=True, slots=True)
class Transcript:
    asked: list[Turn]
    answered: list[Turn]
    calls: list[Call]
    context: str  # Resent history and system prompts: a source of values, never of a fit.
    error: str | None


def read_transcript(document: Document) -> Transcript:
    opening = _messages(document.get("input"), "user")
    closing = _replies(_messages(document.get("output"), "agent"))
    is_whole_conversation = bool(opening) and opening[-1].role == "agent" and not closing
    if is_whole_conversation:
        request = [m.text for m in opening if m.role == "user"]
        closing = [m.text for m in opening if m.role == "agent"]
    else:
        request = _newest_turn(opening)

    calls: list[Call] = []
    prompts: dict[str, Turn] = {}
    answered: list[Turn] = []
    history = opening
    for span in document.get("spans") or ():
        if span.get("type") == "tool":
            calls.append(_call(span))
        elif span.get("type") == "generation":
            sent = _chat(_parsed(span.get("input")))
            if not prompts:
                history = opening + sent
            for text in _newest_turn(sent):
                prompts.setdefault(text, Turn(text, span.get("id"), len(calls)))
            replies = _replies(_messages(span.get("output"), "agent"))
            answered += [Turn(text, span.get("id"), len(calls)) for text in replies]

    said = {turn.text for turn in answered}
    answered += [Turn(text, None, len(calls)) for text in closing if text not in said]
    context = "\n".join(m.text for m in history if m.text not in request)[-MAX_TEXT:]
    return Transcript(_user_turns(request, prompts), answered, calls, context, _error(document))


def plain_text(value: Any) -> str:
    """Any JSON as bounded, valid text without blobs."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if ";base64," in text:
        text = BLOB.sub("", text)
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n{text[-MAX_TEXT // 2 :]}"
    return SURROGATE.sub("\ufffd", text).strip()


def _user_turns(request: list[str], prompts: dict[str, Turn]) -> list[Turn]:
    """The trace's input, plus later turns if its model calls carry the user's words unwrapped."""
    if not request or not prompts:
        return [Turn(text, None) for text in request] or list(prompts.values())
    whole = "\n".join(request)
    first, *later = prompts.values()
    if first.text not in whole:
        return [Turn(text, first.span_id if text in first.text else None) for text in request]
    turns = [first, *(turn for turn in later if whole not in turn.text)]
    heard = {line.strip() for turn in turns for line in turn.text.splitlines()}
    return turns + [Turn(line, None) for line in whole.splitlines() if line.strip() not in heard]


def _call(span: Document) -> Call:
    error = _error(span)
    return Call(
        tool=plain_text(span.get("tool_name") or span.get("name")),
        arguments=_parsed(span.get("input")),
        result=error or plain_text(span.get("output")),
        failed=error is not None,
        span_id=span.get("id"),
    )


def _error(record: Document) -> str | None:
    failed = record.get("status") == "ERROR" or record.get("error")
    return plain_text(record.get("error")) if failed else None


def _newest_turn(messages: list[Message]) -> list[str]:
    """The last unbroken run of user messages."""
    texts: list[str] = []
    for message in reversed(messages):
        if message.role == "user" and message.text:
            texts.append(message.text)
        elif texts:
            break
    return texts[::-1]


def _replies(messages: list[Message]) -> list[str]:
    """What the agent said since the user last spoke."""
    spoke = max((i for i, m in enumerate(messages) if m.role == "user" and m.text), default=-1)
    return [m.text for m in messages[spoke + 1 :] if m.role == "agent" and m.text]


def _messages(value: Any, speaker: Role) -> list[Message]:
    value = _parsed(value)
    if messages := _chat(value):
        return messages
    text = plain_text("\n".join(_texts(value)))
    preamble, *labelled = SPEAKER_LABEL.split(text)
    if speaker == "user" and not preamble and labelled:
        pairs = zip(labelled[::2], labelled[1::2], strict=True)
        messages = [Message(ROLES[label.lower()], said.strip()) for label, said in pairs]
    if any(message.role == "user" for message in messages):
        return messages
    return [Message(speaker, text)] if text else []


def _chat(value: Any) -> list[Message]:
    """The chat messages in a value, in the shapes of the common model APIs and frameworks."""
    match value:
        case [str(label), str(text)] if label in ROLES:
            return [Message(ROLES[label], plain_text(text))]
        case list():
            return [message for item in value for message in _chat(item)]
        case {"role": str(label)} | {"type": str(label), "content": _} if label.lower() in ROLES:
            content = value.get("content") or value.get("parts") or value.get("text")
            return [Message(ROLES[label.lower()], plain_text("\n".join(_texts(content))))]
        case dict():
            return next((m for key in MESSAGE_LIST_KEYS if (m := _chat(value.get(key)))), [])
    return []


def _texts(value: Any) -> Iterator[str]:
    match value:
        case str():
            yield value
        case list():
            for item in value:
                yield from _texts(item)
        case dict():
            named = [value[key] for key in TEXT_KEYS if value.get(key)]
            if not _is_attachment(value):
                yield from _texts(named[:1] or list(value.values()))


def _is_attachment(part: dict[str, Any]) -> bool:
    return bool(ATTACHMENT.search(str(part.get("type", "")))) or any(
        key in part for key in ("functionCall", "functionResponse", "inlineData")
    )


def _parsed(value: Any) -> Any:
    """OTLP senders put JSON in strings."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            require_few_json_values(value.encode())
            return json.loads(value)
        except (ValueError, RecursionError, TooLarge):
            return value
    return value
