"""Messages that are spelled out as attributes, such as `gen_ai.prompt.0.role`."""

from typing import Any

from tracewatch_analytics.ingest.senders.sender import Attributes

MAX_KEY_PARTS = 10
# OpenInference wraps each item of a list in an object with one of these keys.
WRAPPERS = ("message", "message_content", "tool_call")


def take_messages(attributes: Attributes, prefixes: tuple[str, ...]) -> Any:
    """Removes the keys under the first prefix that has any, and gives the list that they spell."""
    keys = [key for key in attributes if key.startswith(prefixes)]
    for prefix in prefixes if keys else ():
        tree: Attributes = {}
        for key in keys:
            if key.startswith(prefix):
                _move(attributes, key, key[len(prefix) :].split(".", MAX_KEY_PARTS), tree)
        if tree:
            return _with_lists(tree)
    return None


def _move(attributes: Attributes, key: str, parts: list[str], tree: Attributes) -> None:
    branch: Any = tree if parts[0].isdecimal() else None
    for part in parts[:-1]:
        if type(branch) is dict and part not in WRAPPERS:
            branch = branch.setdefault("parts" if part == "contents" else part, {})
    if type(branch) is dict and parts[-1] not in branch:
        branch[parts[-1]] = attributes.pop(key)


def _with_lists(branch: Attributes) -> Any:
    for key, value in branch.items():
        if type(value) is dict and value:
            branch[key] = _with_lists(value)
    if "parts" in branch and "content" not in branch:
        branch["content"] = branch.pop("parts")
    if all(map(str.isdecimal, branch)):
        return [branch[key] for key in sorted(branch, key=lambda index: (len(index), index))]
    return branch
