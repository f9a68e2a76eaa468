"""Cuts a transcript into the short passages that are judged, and quoted, one by one."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from tracewatch_learning.judging.terms import spell_out
from tracewatch_learning.judging.transcript import Call, Transcript, Turn

# Short sentences are joined up to this many characters, and long ones cut at twice as many.
PASSAGE_LENGTH = 120
SENTENCES = re.compile(
    rf"\S.{{0,{PASSAGE_LENGTH}}}(?:$|[.?!](?= ))"
    rf"|\S.{{0,{2 * PASSAGE_LENGTH}}}?(?:$|[.?!](?= ))"
    rf"|\S.{{0,{2 * PASSAGE_LENGTH}}}(?= )"
    rf"|\S{{1,{2 * PASSAGE_LENGTH}}}",
    re.MULTILINE,
)


class Speaker(IntEnum):
    USER = 0
    AGENT = 1
    TOOL = 2


# Past these, neighbouring passages are merged: a long trace is read more coarsely, but all of it.
MAX_PASSAGES = {Speaker.USER: 256, Speaker.AGENT: 24, Speaker.TOOL: 8}


class Passage(NamedTuple):
    speaker: Speaker
    text: str
    span_id: str | None
    label: str = ""  # Read along with the text, but never quoted.


def cut_passages(transcript: Transcript) -> list[list[Passage]]:
    """Groups of passages that are read as one; never empty, and the user's come first."""
    asked = list(_sentences(Speaker.USER, transcript.asked)) or [Passage(Speaker.USER, "", None)]
    answered = list(_sentences(Speaker.AGENT, transcript.answered))
    outcomes = {(call.tool, call.failed): call for call in reversed(transcript.calls)}
    results = [_result(call) for call in reversed(outcomes.values())]
    return [group for passages in (asked, answered, results) for group in _grouped(passages)]


def _sentences(speaker: Speaker, turns: list[Turn]) -> Iterator[Passage]:
    for turn in turns:
        for text in SENTENCES.findall(turn.text):
            yield Passage(speaker, text, turn.span_id)


def _result(call: Call) -> Passage:
    return Passage(Speaker.TOOL, call.result[:PASSAGE_LENGTH], call.span_id, spell_out(call.tool))


def _grouped(passages: list[Passage]) -> list[list[Passage]]:
    if not passages:
        return []
    size = -(-len(passages) // MAX_PASSAGES[passages[0].speaker])
    return [passages[start : start + size] for start in range(0, len(passages), size)]
