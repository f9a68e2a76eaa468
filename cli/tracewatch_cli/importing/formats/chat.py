"""One conversation a line, as in fine-tuning files. The server reads the messages."""

from tracewatch_cli.importing.formats.native import TRACE_FIELDS
from tracewatch_cli.importing.parts import Found, Kind, Part, Row, first_given, only_given

# OpenAI's key, ShareGPT's, and that of chat data sets.
MESSAGE_KEYS = ("messages", "conversations", "conversation")
OTHER_NAMES = {
    "started_at": ("timestamp", "created_at"),
    "thread_id": ("conversation_id", "session_id"),
    "output": ("response", "completion"),
}


def matches(row: Row) -> bool:
    return _message_key(row) is not None and first_given(row, "input", "spans") is None


def read(row: Row) -> Found:
    trace = {key: value for key, value in row.items() if key in TRACE_FIELDS}
    rest = {key: value for key, value in row.items() if key not in TRACE_FIELDS}
    trace["input"] = rest.pop(_message_key(row) or "")
    if system := rest.pop("system", None):
        trace["input"] = {"system": system, "messages": trace["input"]}
    for name, others in OTHER_NAMES.items():
        for other in others:
            if trace.get(name) is None and other in rest:
                trace[name] = rest.pop(other)
    if call := only_given({key: rest.pop(key, None) for key in ("model", "usage")}):
        trace["spans"] = [{"name": "chat", "type": "generation", **call}]
    if rest:
        own = row.get("metadata")
        trace["metadata"] = rest | (own if type(own) is dict else only_given({"metadata": own}))
    yield Part(Kind.WHOLE, "", trace)


def _message_key(row: Row) -> str | None:
    return next((key for key in MESSAGE_KEYS if type(row.get(key)) is list and row[key]), None)
