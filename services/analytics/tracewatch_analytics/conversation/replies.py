"""Decides which of the things that models wrote during one turn were said to the user."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from tracewatch_analytics.conversation.turns import Turn

# In the ReAct format a model writes its thoughts and its tool calls as text.
_REACT = re.compile(r"(?:```\s*)?Thought:|Action: .*\nAction Input:")
_REACT_ANSWER = re.compile(r"^(?:Final )?Answer:\s*", re.MULTILINE)
MAX_LABEL_CHARACTERS = 80


@dataclass(slots=True)
class Reply:
    turn: Turn
    # Of the model call that wrote it.
    system_prompt: str | None = None
    # That call was given a template or another agent's words, and not the user's own.
    is_templated: bool = False
    # It came with a request for a tool.
    has_requests: bool = False
    # It is JSON, or in the ReAct format.
    is_structured: bool = False
    # The trace gives it as its output.
    is_shown: bool = False


def is_react(text: str) -> bool:
    return _REACT.match(text) is not None


def settle(replies: Sequence[Reply], resent: Container[str]) -> None:
    """A reply stays speech unless something shows that it was written for the application.

    `resent` holds what later model calls were told that the assistant had said.
    """
    final = _final(replies)
    for reply in replies:
        if reply is final or reply.is_shown:
            _take_answer_from_react(reply.turn)
        elif reply.is_structured or reply.is_templated or _is_other_job(reply, final, resent):
            reply.turn.kind = "internal"


def _final(replies: Sequence[Reply]) -> Reply:
    if shown := [reply for reply in replies if reply.is_shown]:
        return shown[-1]
    *earlier, last = replies
    plain = [r for r in earlier if not (r.is_templated or r.is_structured or r.has_requests)]
    return plain[-1] if plain and _only_comments_on(plain[-1], last) else last


def _only_comments_on(answer: Reply, last: Reply) -> bool:
    """A title or a verdict may be written after the answer. So may a better draft."""
    if last.is_structured:
        return len(last.turn.text) < len(answer.turn.text)
    if last.system_prompt == answer.system_prompt and (last.system_prompt or not last.is_templated):
        return False
    if _is_label(last) and not _is_label(answer):
        return True
    is_much_shorter = 2 * len(last.turn.text) < len(answer.turn.text)
    return last.is_templated and is_much_shorter and last.turn.agent_name == answer.turn.agent_name


def _is_label(reply: Reply) -> bool:
    """A few words that are no sentence, such as a route or a title."""
    text = reply.turn.text
    return len(text) <= MAX_LABEL_CHARACTERS and "\n" not in text and text[-1:].isalnum()


def _is_other_job(reply: Reply, final: Reply, resent: Container[str]) -> bool:
    """A router or a classifier sees the user's words too, under a system prompt of its own."""
    prompts = reply.system_prompt, final.system_prompt
    if prompts[0] == prompts[1] or reply.has_requests or reply.turn.text in resent:
        return False
    # Some senders record a system prompt only for the first call.
    return None not in prompts or (_is_label(reply) and not _is_label(final))


def _take_answer_from_react(turn: Turn) -> None:
    if not is_react(turn.text):
        return
    if answer := _REACT_ANSWER.search(turn.text):
        turn.text = turn.text[answer.end() :]
    else:
        turn.kind = "internal"
