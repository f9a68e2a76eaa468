"""The parts of a conversation that a judge weighs, with their text bounded."""

import json
from dataclasses import dataclass
from typing import Any

from tracewatch.traces.v1 import conversation_pb2 as pb
from tracewatch.traces.v1.trace_pb2 import STATUS_ERROR

MAX_TEXT = 100_000  # Characters read of one turn.


@dataclass(frozen=True, slots=True)
class Turn:
    text: str
    span_id: str | None
    calls_before: int = 0
    # It was written by another agent, or rests on what one has just done.
    is_delegated: bool = False


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    arguments: Any
    result: str
    failed: bool
    span_id: str | None
    # Only for another agent's call: how many of the agent's own came before it.
    calls_before: int = 0


@dataclass(frozen=True, slots=True)
class Transcript:
    asked: list[Turn]
    answered: list[Turn]
    calls: list[Call]
    # Other agents' calls. They can meet a duty of this agent's, but are never its fault.
    delegated: list[Call]
    # History, prompts and what other agents found: a source of values, never of a fit.
    context: str
    error: str | None
    is_unfinished: bool
    # The user has spoken, but only in the history.
    is_resumed: bool

    @property
    def has_text(self) -> bool:
        return any(turn.text for turn in (*self.asked, *self.answered))


def read_transcript(conversation: pb.Conversation) -> Transcript:
    asked: list[Turn] = []
    answered: list[Turn] = []
    calls: list[Call] = []
    delegated: list[Call] = []
    context: list[str] = []
    for turn in conversation.turns:
        text, span_id = plain_text(turn.text), turn.span_id or None
        is_call = turn.kind == pb.TURN_KIND_TOOL_CALL
        if turn.history or turn.kind == pb.TURN_KIND_SYSTEM:
            context += text, turn.call.arguments.decode()
        elif is_call and turn.call.outcome == pb.CALL_OUTCOME_PENDING:
            continue
        elif is_call and turn.other_agent:
            delegated.append(_call(turn, text, len(calls)))
            context.append(text)
        elif is_call:
            calls.append(_call(turn, text, 0))
        elif turn.kind == pb.TURN_KIND_USER:
            asked.append(Turn(text, span_id, len(calls)))
        elif turn.kind == pb.TURN_KIND_AGENT:
            rests_on_another = bool(delegated) and delegated[-1].calls_before == len(calls)
            answered.append(Turn(text, span_id, len(calls), turn.other_agent or rests_on_another))
        elif turn.other_agent:
            context.append(text)
    error = plain_text(conversation.error) if conversation.status == STATUS_ERROR else None
    known = "\n".join(filter(None, context))[-MAX_TEXT:]
    is_resumed = not asked and any(turn.kind == pb.TURN_KIND_USER for turn in conversation.turns)
    return Transcript(
        asked, answered, calls, delegated, known, error, conversation.unfinished, is_resumed
    )


def plain_text(value: Any) -> str:
    """Any JSON as bounded text that a database can hold."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n{text[-MAX_TEXT // 2 :]}"
    return text.replace("\0", "\ufffd").strip()


def _call(turn: pb.Turn, result: str, calls_before: int) -> Call:
    arguments = json.loads(turn.call.arguments) if turn.call.arguments else None
    failed = turn.call.outcome == pb.CALL_OUTCOME_FAILED
    tool = plain_text(turn.call.tool)
    return Call(tool, arguments, result, failed, turn.span_id or None, calls_before)
