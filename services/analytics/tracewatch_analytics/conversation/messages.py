"""Finds the messages in an input or an output, which may be any JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tracewatch_analytics.conversation.parts import (
    REDACTED,
    ROLES,
    Message,
    read_message,
    text_of_parts,
)
from tracewatch_analytics.ingest.values import unfold_json

# How sure it is that a value holds words: it is a chat, it is or names a text, or it is only data.
Form = Literal["chat", "text", "data"]

# An input under this key is a record of a whole chat, and none of it is history.
WHOLE_CHAT = "whole_chat"
# The keys under which APIs and frameworks wrap messages. The first that holds any wins.
CHAT_KEYS = (
    *("messages", "contents", "choices", "generations", "candidates", "message", "conversation"),
    *("conversations", "update", "inputs", "outputs", "input", "output", "prompt", "content"),
    *("response", "result", "request", "kwargs", "args", WHOLE_CHAT),
)
SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
HISTORY_KEYS = ("chat_history", "history", "message_history", "conversation_history")
_EITHER_KEYS = ("content", "parts", "text", "message", "value")
ASKED_KEYS = (
    *("query", "question", "user_input", "user_message", "user_msg", "user_query", "user_prompt"),
    *(*_EITHER_KEYS, "prompt", "input", "task", "request", "query_str", "inputs", "kwargs", "args"),
)
ANSWERED_KEYS = (
    *("final_answer", "final_output", "answer", "reply", "response", "output", "output_text"),
    *(*_EITHER_KEYS, "result", "completion", "generation", "raw", "outputs"),
)
# Where LangChain returns an answer that its model wrote as the arguments of a tool.
STRUCTURED = "structured_response"
MAX_WRAPPERS = 12

_SPEAKER_LABEL = re.compile(
    r"^(user|human|customer|assistant|ai|agent|bot|model|system|developer|tool|function):[ \t]*",
    re.IGNORECASE | re.MULTILINE,
)
# Python's `repr` of an object, and JSON that a limit on length has cut short.
_NOT_WORDS = re.compile(r"""[\w.]+\(\w+=|\w+=['"].*['"] \w+=|<[\w.<>]+ object |\[*\{['"]\w+['"]:""")


class Said(NamedTuple):
    messages: list[Message]
    form: Form
    # Messages that come under a key of their own as the chat's past.
    history: Sequence[Message] = ()


NOTHING = Said([], "data")


def read_input(value: Any) -> Said:
    if value is None:
        return NOTHING
    value = unfold_json(value)
    if type(value) is str:
        return _read_text(value)
    messages = find_chat(value)
    if type(value) is not dict:
        return Said(messages, "chat") if messages else _as_one(value, "user", ASKED_KEYS)
    history = find_chat([value.get(key) for key in HISTORY_KEYS])
    rest = {key: item for key, item in value.items() if key not in _PRELUDE_KEYS}
    said = Said(messages, "chat") if messages else _as_one(rest, "user", ASKED_KEYS)
    if not said.messages:
        return Said([*_system_prompt(value), *history], "chat")
    return Said([*_system_prompt(value), *said.messages], said.form, history)


def read_output(value: Any, given: Any = None) -> Said:
    """`given` is the input of the same step, which a chain often returns beside its answer."""
    if value is None:
        return NOTHING
    value = unfold_json(value)
    if type(value) is dict and not any(key in value for key in ("role", "choices", "candidates")):
        echoes = given.values() if type(given) is dict else [given]
        value = {key: item for key, item in value.items() if item not in echoes}
    # Further choices are answers that the user was not given.
    for key in ("choices", "candidates") if type(value) is dict else ():
        if type(value.get(key)) is list:
            value = {**value, key: value[key][:1]}
    if messages := find_chat(value) or _chat_of_a_node(value):
        if messages[-1].role == "tool" and type(value) is dict and value.get(STRUCTURED):
            messages += _as_one(value[STRUCTURED], "assistant", ()).messages
        return Said(messages, "chat")
    return _as_one(value, "assistant", ANSWERED_KEYS)


def find_chat(value: Any, depth: int = MAX_WRAPPERS) -> list[Message]:
    kind = type(value)
    if kind is dict:
        if message := read_message(value):
            return [message]
        for key in CHAT_KEYS if depth else ():
            if (inner := value.get(key)) and (found := find_chat(unfold_json(inner), depth - 1)):
                return found
    elif kind is list and depth:
        if len(value) == 2 and type(value[0]) is type(value[1]) is str and value[0] in ROLES:
            return [Message(ROLES[value[0]], value[1].strip())]
        return [m for item in value if item for m in find_chat(unfold_json(item), depth - 1)]
    return []


def result_text(value: Any) -> str:
    """A tool's result or error as text, without the envelope that a protocol put around it."""
    match value:
        case None:
            return ""
        case str():
            return "" if value in REDACTED else value
        case {"type": "text" | "json" | "error-text" | "error-json", "value": inner}:
            return result_text(inner)
        case {"content": [{"type": "text"}, *_] as parts} if value.keys() <= _MCP_KEYS:
            return text_of_parts(parts)
        case [{"text": str()}, *_] if all(_is_only_text(part) for part in value):
            return text_of_parts(value)
    return json.dumps(value, ensure_ascii=False)


def _is_only_text(part: Any) -> bool:
    return type(part) is dict and "text" in part and part.keys() <= _TEXT_PART_KEYS


def _read_text(text: str) -> Said:
    preamble, *labelled = _SPEAKER_LABEL.split(text) if _SPEAKER_LABEL.match(text) else [text]
    pairs = zip(labelled[::2], labelled[1::2], strict=True)
    messages = [Message(ROLES[label.lower()], said.strip()) for label, said in pairs]
    if not preamble and any(message.role == "user" for message in messages):
        return Said(messages, "chat")
    return _as_one(text, "user", ())


def _system_prompt(request: dict[str, Any]) -> Iterator[Message]:
    config = request.get("config")
    for holder in (request, config) if type(config) is dict else (request,):
        for key in SYSTEM_KEYS:
            given = holder.get(key)
            if given and (
                text := text_of_parts(given.get("parts") if type(given) is dict else given)
            ):
                yield Message("system", text)


def _chat_of_a_node(value: Any) -> list[Message]:
    """A graph that streams updates gives messages under the name of the node that wrote them."""
    updates = value if type(value) is list else [value]
    return [
        message
        for update in updates
        if type(update) is dict and len(update) == 1
        for state in update.values()
        if type(state) is dict
        for message in find_chat(state.get("messages"))
    ]


def _as_one(value: Any, role: Literal["user", "assistant"], keys: tuple[str, ...]) -> Said:
    if text := _named_text(value, keys, MAX_WRAPPERS):
        return Said([Message(role, text)], "text")
    if type(value) is str or not _holds_a_value(value, MAX_WRAPPERS):
        return NOTHING
    return Said([Message(role, json.dumps(value, ensure_ascii=False))], "data")


def _named_text(value: Any, keys: tuple[str, ...], depth: int) -> str:
    if type(value) is str:
        if (unfolded := unfold_json(value)) is value:
            text = value.strip()
            return "" if text in REDACTED or _NOT_WORDS.match(text, 0, 2000) else text
        value = unfolded
    if not depth:
        return ""
    if type(value) is list:
        if any(type(item) is dict and "type" in item for item in value):
            return text_of_parts(value)
        return "\n".join(filter(None, [_named_text(item, keys, depth - 1) for item in value]))
    if type(value) is not dict:
        return ""
    for key in keys:
        if (inner := value.get(key)) and (text := _named_text(inner, keys, depth - 1)):
            return text
    # An object with one sentence in it, under whatever key, says that sentence.
    sentences = [item for item in value.values() if type(item) is str and " " in item.strip()]
    return _named_text(sentences[0], keys, 0) if len(sentences) == 1 else ""


def _holds_a_value(value: Any, depth: int) -> bool:
    value = unfold_json(value)
    if type(value) is str:
        return bool(value) and value not in REDACTED and not _NOT_WORDS.match(value, 0, 2000)
    if type(value) is dict:
        value = list(value.values())
    if type(value) is list:
        return not depth or any(_holds_a_value(item, depth - 1) for item in value)
    return value is not None


_PRELUDE_KEYS = frozenset([*SYSTEM_KEYS, *HISTORY_KEYS])
_MCP_KEYS = {"content", "isError", "is_error", "structuredContent", "structured_content", "_meta"}
_TEXT_PART_KEYS = {"type", "text", "annotations", "id", "_meta", "meta"}
