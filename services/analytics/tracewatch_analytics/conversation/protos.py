"""A conversation as the API shows it."""

import re

import msgspec

from tracewatch.traces.v1 import conversation_pb2 as pb
from tracewatch_analytics.conversation.messages import result_text
from tracewatch_analytics.conversation.reading import read_conversation
from tracewatch_analytics.conversation.turns import Call, Turn
from tracewatch_analytics.traces.messages import STATUSES
from tracewatch_analytics.traces.opening import decode_current, joined
from tracewatch_analytics.traces.trace import Trace
from tracewatch_common.clock import to_timestamp

KINDS = {
    "user": pb.TURN_KIND_USER,
    "agent": pb.TURN_KIND_AGENT,
    "tool_call": pb.TURN_KIND_TOOL_CALL,
    "system": pb.TURN_KIND_SYSTEM,
    "delegation": pb.TURN_KIND_DELEGATION,
    "internal": pb.TURN_KIND_INTERNAL,
}
OUTCOMES = {
    "ok": pb.CALL_OUTCOME_OK,
    "failed": pb.CALL_OUTCOME_FAILED,
    "pending": pb.CALL_OUTCOME_PENDING,
}
# LangChain's instrumentors append the stack to an error's message.
_STACK = re.compile(r"(?<=\))Traceback \(most recent call last\):")


def conversation_in(document: bytes, max_characters: int = 0) -> pb.Conversation:
    return conversation_of(joined(decode_current(document)), max_characters)


def conversation_of(trace: Trace, max_characters: int = 0) -> pb.Conversation:
    """Everything but the totals."""
    conversation = read_conversation(trace)
    message = pb.Conversation(
        id=trace.id,
        name=trace.name,
        status=STATUSES[trace.status or ""],
        error=_cut(_error_text(trace.error), max_characters),
        unfinished=conversation.unfinished,
        has_text=conversation.has_text,
        started_at=to_timestamp(trace.started_at),
        duration_ms=trace.duration_ms,
        thread_id=trace.thread_id,
        user_id=trace.user_id,
        release=trace.release,
        environment=trace.environment,
    )
    for turn in conversation.turns:
        _add_turn(message, turn, max_characters)
    return message


def _add_turn(conversation: pb.Conversation, turn: Turn, max_characters: int) -> None:
    text = _outcome_text(turn.call) if turn.call else turn.text
    message = conversation.turns.add(
        kind=KINDS[turn.kind],
        text=_cut(text, max_characters),
        span_id=turn.span_id,
        history=turn.history,
        agent_name=turn.agent_name,
        other_agent=turn.other_agent,
        recipient=turn.recipient,
        truncated=0 < max_characters < len(text),
    )
    if turn.call is None:
        return
    message.call.tool, message.call.outcome = turn.call.tool, OUTCOMES[turn.call.outcome]
    if turn.call.arguments is not None:
        arguments = message.call.arguments = msgspec.json.encode(turn.call.arguments)
        if 0 < max_characters < len(arguments) and max_characters < len(arguments.decode()):
            message.call.arguments = msgspec.json.encode(_cut(arguments.decode(), max_characters))
            message.truncated = True


def _outcome_text(call: Call) -> str:
    """A span's error may be a mere code, and then what the model was told says more."""
    error, result = _error_text(call.error), result_text(call.result)
    is_a_code = " " not in error.strip()
    return f"{error}\n{result}".strip() if error and is_a_code else error or result


def _error_text(error: object) -> str:
    return _STACK.split(result_text(error), 1)[0]


def _cut(text: str, max_characters: int) -> str:
    if not 0 < max_characters < len(text):
        return text
    head = (max_characters + 1) // 2
    left_out = len(text) - max_characters
    return f"{text[:head]}[… {left_out:,} characters …]{text[head + left_out :]}"
