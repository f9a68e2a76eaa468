"""Decides which of the things that models wrote during one turn were said to the user."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

from tracewatch_analytics.conversation.turns import Turn

# In the ReAct format a model writes its thoughts and its tool calls as text.
_REACT = re.compile(r"(?:```\s*)?Thought:|Action: .*\nAction Input:")
_REACT_ANSWER = re.compile(r"^(?:Final )?Answer:\s*", re.MULTILINE)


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
    last = replies[-1]
    if not (last.is_templated or last.is_structured):
        return last
    # A title or a verdict that is written after the answer is shorter than the answer.
    plain = [r for r in replies if not (r.is_templated or r.is_structured or r.has_requests)]
    return max([last, *plain[-1:]], key=lambda reply: len(reply.turn.text))


def _is_other_job(reply: Reply, final: Reply, resent: Container[str]) -> bool:
    """A router or a classifier sees the user's words too, under a system prompt of its own."""
    prompts = reply.system_prompt, final.system_prompt
    is_other_prompt = None not in prompts and prompts[0] != prompts[1]
    return is_other_prompt and not reply.has_requests and reply.turn.text not in resent


def _take_answer_from_react(turn: Turn) -> None:
    if not is_react(turn.text):
        return
    if answer := _REACT_ANSWER.search(turn.text):
        turn.text = turn.text[answer.end() :]
    else:
        turn.kind = "internal"
