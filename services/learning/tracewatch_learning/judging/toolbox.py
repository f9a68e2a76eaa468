"""Finds which of an agent's tools a clause speaks of."""

import re
from collections import Counter

import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.checks import tool_id
from tracewatch_learning.judging.encoder import Encoder, Floats
from tracewatch_learning.judging.events import Kind
from tracewatch_learning.judging.terms import spell_out, term, terms_of
from tracewatch_learning.judging.topic import synonyms
from tracewatch_learning.judging.words import keywords

MAX_TOOLS = 300
# A tool's likeness to a clause and the share of its name that the clause covers must each reach
# the first, and together the second.
MIN_PART, MIN_MATCH = 0.48, 1.2
SNAKE_CASE = re.compile(r"\b[a-z]+(?:_[a-z0-9]+)+\b(?<!_id)(?<!_name)(?<!_date)(?<!_number)")
CALLING = re.compile(
    r"(call|invok|us|run|expect|suppos|requir|ensur)(e|e?s|ed|ing)?|tools?|functions?"
    r"|always|ever|first|only|important|meant|sure"
)
# Verbs that tool names use for one another, which the encoder does not know to be alike.
SAME_VERBS = [
    terms_of(verbs)
    for verbs in (
        "look lookup locate find search fetch retrieve read query list check",
        "check verify validate confirm authenticate",
        "update change modify edit set amend adjust move reschedule",
        "create add make new put open append",
        "delete remove erase",
        "book reserve reservation schedule",
        "issue process give make",
        "transfer escalate hand handoff",
    )
]


class Toolbox:
    def __init__(self, encoder: Encoder, retained: Batch) -> None:
        called = (e.tool for t in retained.traces for e in t.events if e.kind == Kind.CALLED)
        self.names = [name for name, _ in Counter(called).most_common(MAX_TOOLS)]
        self._encoder = encoder
        self._vectors = self._embed([spell_out(name) for name in self.names])

    def label(self, tool: str) -> str:
        """The tool's name as traces give it; empty if only the monitor's words do."""
        return next((name for name in self.names if tool_id(name) == tool_id(tool)), "")

    def named(self, clause: str) -> str | None:
        """A tool that the clause calls by its very name, even if no trace has shown it yet."""
        tokens = re.findall(r"[\w.-]*\w", clause)
        known = (n for n in self.names if " " in spell_out(n) and n.lower() in tokens)
        return next(known, None) or next(iter(SNAKE_CASE.findall(clause)), None)

    def described(self, *clauses: str) -> str | None:
        """The tool that means much the same as a clause, and whose name the clauses cover."""
        whole = " ".join(clauses)
        if name := self.named(whole):
            return name
        if not _deed(whole) or not self.names:
            return None
        likeness = (self._vectors @ self._embed([*clauses, whole]).T).max(axis=1)
        coverage = np.array([self.coverage(_deed(whole), name) for name in self.names])
        match = (likeness + coverage) * (np.minimum(likeness, coverage) >= MIN_PART)
        return self.names[match.argmax()] if match.max() >= MIN_MATCH else None

    def likeness(self, clauses: list[str], tool: str) -> float:
        return float((self._embed(clauses) @ self._embed([spell_out(tool)])[0]).max())

    def coverage(self, words: list[str], name: str) -> float:
        """The share of a name's words that some of `words` may stand for."""
        meant = [self._meanings(word) for word in words]
        parts = [term(part) for part in keywords(spell_out(name))]
        covered = sum(max((m.get(part, 0) for m in meant), default=0) for part in parts)
        return covered / max(len(parts), 1)

    def is_all_of(self, clause: str, tool: str) -> bool:
        """Whether the clause says no more than that the tool is used."""
        parts = keywords(spell_out(tool))
        return all(self.coverage(parts, word) for word in _deed(clause.replace(tool.lower(), "")))

    def is_verb_of(self, clause: str, tool: str) -> bool:
        """Whether the clause opens with what the tool does, as "creates it" for create_event."""
        return self.coverage(_deed(clause)[:1], tool) > 0

    def _meanings(self, word: str) -> dict[int, float]:
        verbs = {verb: 0.9 for group in SAME_VERBS if term(word) in group for verb in group}
        return synonyms(self._encoder, word) | verbs | {term(word): 1.0}

    def _embed(self, clauses: list[str]) -> Floats:
        return self._encoder.embed([" ".join(_deed(clause)) for clause in clauses])


def _deed(clause: str) -> list[str]:
    return [word for word in keywords(clause) if not CALLING.fullmatch(word)]
