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
    messages = rest.pop(_message_key(row) or "")
    for name, others in OTHER_NAMES.items():
        for other in others:
            if trace.get(name) is None and other in rest:
                trace[name] = rest.pop(other)
    # Of a chat that ends with the user, the server would take all the rest for history.
    is_cut_short = len(messages) > 2 and trace.get("output") is None and _is_the_users(messages[-1])
    given = only_given({"system": rest.pop("system", None)})
    given["whole_chat" if is_cut_short else "messages"] = messages
    trace["input"] = given if is_cut_short or "system" in given else messages
    if call := only_given({key: rest.pop(key, None) for key in ("model", "usage")}):
        trace["spans"] = [{"name": "chat", "type": "generation", **call}]
    if rest:
        own = row.get("metadata")
        trace["metadata"] = rest | (own if type(own) is dict else only_given({"metadata": own}))
    yield Part(Kind.WHOLE, "", trace)


def _is_the_users(message: object) -> bool:
    speaker = first_given(message, "role", "from", "type") if type(message) is dict else None
    return str(speaker).lower() in ("user", "human", "customer")


def _message_key(row: Row) -> str | None:
    return next((key for key in MESSAGE_KEYS if type(row.get(key)) is list and row[key]), None)
