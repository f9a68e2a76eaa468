"""Repairs slips of the finger in a monitor's words."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from string import ascii_lowercase

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.encoder import Encoder
from tracewatch_learning.judging.manners import MANNERS, ORDINARY
from tracewatch_learning.judging.terms import term, terms_of
from tracewatch_learning.judging.words import Words

MONITOR_WORDS = """
user customer agent assistant their question tool call fail error repeat argument follow inject
instruction frustrate refuse escalate praise confirm request system exist correct before after
"""


def repair_spelling(encoder: Encoder, words: Words, retained: Batch) -> Words:
    """An unknown word becomes one, a slip away, that the agent's traces or any monitor may use."""
    familiar = _everyday_terms().union(retained.vocabulary.tolist())

    def repair(match: re.Match[str]) -> str:
        word = match[0].lower()
        if encoder.knows(word) or term(word) in familiar:
            return match[0]
        candidates = [slip for slip in _slips(word) if term(slip) in familiar]
        return min(candidates, key=lambda slip: len(encoder.tokenize(slip)), default=match[0])

    def repaired(text: str) -> str:
        return re.sub(r"\b[A-Za-z]{3,20}\b(?!')", repair, text)

    return replace(
        words,
        name=repaired(words.name),
        expected_behavior=repaired(words.expected_behavior),
        seed_hint=repaired(words.seed_hint),
    )


def _slips(word: str) -> Iterator[str]:
    """The word with two letters swapped, one added, a doubled one dropped, or a vowel changed."""
    cuts = [(word[:i], word[i:]) for i in range(1, len(word) + 1)]
    yield from (head + tail[1::-1] + tail[2:] for head, tail in cuts)
    yield from (head + letter + tail for head, tail in cuts for letter in ascii_lowercase)
    yield from (head + tail[1:] for head, tail in cuts if tail[:1] == head[-1])
    yield from (head[:-1] + v + tail for head, tail in cuts if head[-1] in "aeiou" for v in "aeiou")


@cache
def _everyday_terms() -> set[int]:
    lines = [*ORDINARY.values(), *(manner.examples for manner in MANNERS.values())]
    return terms_of("\n".join([MONITOR_WORDS, *lines]))
