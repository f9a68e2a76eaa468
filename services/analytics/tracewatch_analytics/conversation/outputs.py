"""Reads what a model call wrote, and what a run returned."""

from collections.abc import Sequence

from tracewatch_analytics.conversation.actors import Actor
from tracewatch_analytics.conversation.parts import Message
from tracewatch_analytics.conversation.replies import Reply, is_react
from tracewatch_analytics.conversation.transcript import Setting, Transcript
from tracewatch_analytics.ingest.values import unfold_json


def read_completion(
    transcript: Transcript, messages: Sequence[Message], span_id: str | None, actor: Actor
) -> None:
    """Takes the assistant's messages, with any results of tools among them."""
    for message in messages:
        if message.role == "assistant" and (message.text or message.requests):
            transcript.completions += 1
            if not message.requests:
                transcript.calls.forget_requests(actor)
            if message.text:
                _read_text(transcript, message, span_id, actor)
        transcript.add_calls(message, span_id, actor)


def read_answer(
    transcript: Transcript, text: str, span_id: str | None, actor: Actor, *, is_data: bool
) -> Reply:
    """What a run returns is usually what its last model call wrote, and is not said twice."""
    transcript.calls.forget_requests(actor)
    replies = transcript.replies
    if same := next((reply for reply in reversed(replies) if reply.turn.text == text), None):
        return same
    if replies:
        last = replies[-1]
        is_inside = text in last.turn.text
        if is_data or (is_inside and not last.is_structured) or _joins(text, replies):
            return last
        span_id = last.turn.span_id if is_inside else span_id
    setting = transcript.settings.get(span_id, Setting())
    replies.append(Reply(transcript.add("agent", text, span_id, actor), *setting))
    return replies[-1]


def _read_text(transcript: Transcript, message: Message, span_id: str | None, actor: Actor) -> None:
    text = message.text
    if actor.caller is None:
        setting = transcript.settings.get(span_id, Setting())
        is_structured = is_react(text) or unfold_json(text) is not text
        turn = transcript.add("agent", text, span_id, actor)
        transcript.replies.append(Reply(turn, *setting, bool(message.requests), is_structured))
        if setting.is_templated or is_react(text):
            transcript.user.note_work(text)
        else:
            transcript.user.note_answer(text)
    elif message.requests:
        transcript.add("internal", text, span_id, actor)
    else:
        transcript.add_delegation(text, span_id, actor, actor.caller, actor)


def _joins(text: str, replies: Sequence[Reply]) -> bool:
    """A streamed run's output may be all its replies, one after another."""
    if not text.startswith(replies[0].turn.text):
        return False
    return "".join(text.split()) == "".join("".join(r.turn.text for r in replies).split())
