"""A line of plain text that stands for an input or an output in a list."""

from typing import Any

import msgspec

PREVIEW_CHARACTERS = 200
TEXT_KEYS = (
    *("content", "parts", "text", "messages", "message", "choices", "query", "question"),
    *("prompt", "input", "answer", "response", "reply", "output", "kwargs", "args"),
)
# Parts of a message that are not what it says.
ASIDES = ("tool", "function", "thinking", "reasoning")


def preview(value: Any, role: str) -> str:
    """Of a conversation, the newest message that `role` spoke."""
    if value is None:
        return ""
    text = _text_in(value, role) or (value != "" and msgspec.json.encode(value).decode()) or ""
    line = " ".join(text.lstrip()[: 2 * PREVIEW_CHARACTERS].replace("\0", " ").split())
    return line if len(line) <= PREVIEW_CHARACTERS else f"{line[: PREVIEW_CHARACTERS - 1]}…"


def _text_in(value: Any, role: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        kind = value.get("type")
        if isinstance(kind, str) and kind.startswith(ASIDES):
            return ""
        children = [value[key] for key in TEXT_KEYS if key in value]
    elif isinstance(value, list):
        spoken = [item for item in value if isinstance(item, dict) and item.get("role") == role]
        children = spoken[::-1] or value
    else:
        return ""
    for child in children:
        if text := _text_in(child, role):
            return text
    return ""
