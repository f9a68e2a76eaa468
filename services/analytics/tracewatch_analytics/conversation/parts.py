"""One chat message, in the shape of any model API or framework."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tracewatch_analytics.ingest.values import unfold_json

Role = Literal["user", "assistant", "system", "tool"]

ROLES: dict[str, Role] = {
    **dict.fromkeys(["user", "human", "customer"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "agent", "bot", "chatbot", "gpt"], "assistant"),
    **dict.fromkeys(["tool-call", "tool_call"], "assistant"),
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["tool", "function", "tool-response", "tool_response", "ipython"], "tool"),
}
# What instrumentors write in place of content that they were told to leave out.
REDACTED = frozenset(["__REDACTED__", "<REDACTED>", "[REDACTED]", "<elided>", "<redacted>"])
CALL_TYPES = frozenset(
    ["tool_call", "tool-call", "tool_use", "function_call", "function", "custom_tool_call"]
)
RESULT_TYPES = frozenset(
    [
        *("tool_call_response", "tool_result", "tool-result", "tool-return", "tool-error"),
        *("function_call_output", "function_result", "custom_tool_call_output"),
    ]
)
TEXT_TYPES = frozenset(["text", "input_text", "output_text", "refusal", "user-prompt"])
ATTACHMENT_WORDS = ("image", "audio", "video", "file", "document", "blob", "uri", "inline")
# In Python's `repr` of MCP's result, the flag follows the content.
_FLAG_IN_A_REPR = re.compile(
    r"""[ ,]'?(?:isError|is_error)(?:=|': )True(?:,? '?\w+(?:=|': )'?\w+'?)*[)}]?$"""
)
MAX_REPR_TAIL = 100


class Request(NamedTuple):
    """A model asks for a tool to be called."""

    id: str | None
    tool: str
    arguments: Any


class Result(NamedTuple):
    id: str | None
    tool: str | None
    value: Any
    failed: bool


@dataclass(slots=True)
class Message:
    role: Role
    text: str = ""
    requests: list[Request] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)


def read_message(sent: dict[str, Any]) -> Message | None:
    """None for an object that is not a message."""
    role = _role_of(sent)
    if role is None:
        return _read_item(sent)
    # LangChain serializes a message's fields one level down.
    body = sent.get("kwargs") or sent.get("data")
    if type(body) is dict and "content" not in sent:
        sent = body
    content = _first(sent, "content", "parts", "blocks", "items", "text", "value", "refusal")
    if type(content) is str and role != "tool" and len(sent) == 2:
        return Message(role, _spoken(content))
    message = Message(role)
    texts = _read_content(content, message)
    if role == "tool" and not (message.results or message.requests):
        message.results.append(_result(sent, content))
    else:
        message.text = "\n".join(texts)
    if not message.requests:
        _read_listed_requests(sent, message)
    if message.results and not message.text:
        message.role = "tool"
    return message


def text_of_parts(content: Any) -> str:
    return "\n".join(_read_content(content, Message("assistant")))


def says_it_failed(result: Any) -> bool:
    """Whether a tool's result has the error flag of MCP, Anthropic, Bedrock or LangChain."""
    if type(result) is str:
        return _FLAG_IN_A_REPR.search(result[-MAX_REPR_TAIL:]) is not None
    if type(result) is not dict:
        return False
    # JSON-RPC and some frameworks wrap the result once more.
    for holder in (result, result.get("result"), result.get("value")):
        if type(holder) is dict and True in (holder.get("isError"), holder.get("is_error")):
            return True
    is_envelope = "tool_call_id" in result or "toolUseId" in result
    return is_envelope and result.get("status") == "error"


def _role_of(sent: dict[str, Any]) -> Role | None:
    label = sent.get("role")
    if label is None:
        if sent.get("type") == "constructor" and type(path := sent.get("id")) is list and path:
            label = path[-1]
        elif "content" in sent or "data" in sent:
            label = sent.get("type")
        elif "value" in sent:
            label = sent.get("from")
    if type(label) is not str:
        return None
    # Enums and classes are written as "MessageRole.USER" and "AIMessageChunk".
    return ROLES.get(label) or ROLES.get(
        label.rpartition(".")[2].lower().removesuffix("chunk").removesuffix("message")
    )


def _read_item(sent: dict[str, Any]) -> Message | None:
    """OpenAI's Responses API lists calls, results and reasoning beside the messages."""
    kind = sent.get("type")
    if type(kind) is not str or not (kind in CALL_TYPES or kind in RESULT_TYPES):
        return Message("assistant") if kind == "reasoning" else None
    message = Message("tool" if kind in RESULT_TYPES else "assistant")
    _read_part(sent, message)
    return message if message.requests or message.results else None


def _read_content(content: Any, message: Message) -> list[str]:
    """Gives the texts, and adds any requests and results to the message."""
    texts = []
    for part in content if type(content) is list else [content]:
        text = _read_part(part, message) if type(part) is dict else part
        if type(text) is str and (text := _spoken(text)):
            texts.append(text)
    return texts


def _read_part(part: dict[str, Any], message: Message) -> Any:
    kind = _first(part, "type", "block_type", "content_type", "part_kind")
    kind = kind if type(kind) is str else ""
    if kind in TEXT_TYPES:
        return _first(part, "text", "content", "refusal")
    if call := _first(part, "function_call", "functionCall", "toolUse"):
        _add_request(call, message)
    elif result := _first(part, "function_response", "functionResponse", "toolResult"):
        if type(result) is dict:
            message.results.append(_result(result, _first(result, "response", "content")))
    elif kind in CALL_TYPES or kind.endswith("_tool_use"):
        _add_request(part, message)
    elif kind in RESULT_TYPES or kind.endswith("_tool_result"):
        value = _first(part, "response", "result", "output", "content", "error")
        message.results.append(_result(part, value))
    elif not kind and "text" in part:
        return None if part.get("thought") else part["text"]
    elif message.role == "user":
        # A turn that holds only a picture is still the newest turn.
        named = kind or " ".join(key for key, value in part.items() if value)
        return next((f"[{_noun(word)}]" for word in ATTACHMENT_WORDS if word in named), None)
    return None


def _noun(word: str) -> str:
    return word if word in ("image", "audio", "video") else "file"


def _read_listed_requests(sent: dict[str, Any], message: Message) -> None:
    listed = _first(sent, "tool_calls", "toolCalls", "function_call")
    if not listed and type(more := sent.get("additional_kwargs")) is dict:
        listed = _first(more, "tool_calls", "function_call")
    if listed := unfold_json(listed):
        for call in listed if type(listed) is list else [listed]:
            _add_request(call, message)


def _add_request(call: Any, message: Message) -> None:
    if type(call) is not dict:
        return
    named = call["function"] if type(call.get("function")) is dict else call
    tool = _first(named, "name", "toolName", "tool_name")
    if type(tool) is str:
        given = (named[key] for key in _ARGUMENT_KEYS if named.get(key) is not None)
        message.requests.append(Request(_call_id(call), tool, next(given, None)))


def _result(sent: dict[str, Any], value: Any) -> Result:
    tool = _first(sent, "name", "toolName", "tool_name")
    failed = says_it_failed(sent) or says_it_failed(value) or sent.get("type") == "tool-error"
    if type(value) is dict and value.get("type") in ("error-text", "error-json"):
        failed = True
    return Result(_call_id(sent), tool if type(tool) is str else None, value, failed)


def _call_id(sent: dict[str, Any]) -> str | None:
    found = _first(sent, "tool_call_id", "call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
    return found if type(found) is str else None


def _spoken(text: str) -> str:
    text = text.strip()
    return "" if text in REDACTED else text


def _first(sent: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if value := sent.get(key):
            return value
    return None


_ARGUMENT_KEYS = ("arguments", "args", "input", "tool_kwargs")
