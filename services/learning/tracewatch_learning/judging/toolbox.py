"""Finds which of an agent's tools a clause speaks of."""

import re
from collections import Counter

import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.checks import tool_id
from tracewatch_learning.judging.encoder import Encoder
from tracewatch_learning.judging.events import Kind
from tracewatch_learning.judging.terms import spell_out, term
from tracewatch_learning.judging.topic import synonyms
from tracewatch_learning.judging.words import keywords

MAX_TOOLS = 300
MIN_COVERAGE = 0.6
MIN_COSINE = 0.5
SNAKE_CASE = re.compile(r"\b[a-z]+(?:_[a-z0-9]+)+\b(?<!_id)(?<!_name)(?<!_date)(?<!_number)")
CALLING = re.compile(r"(call|invok|us|run)(e|e?s|ed|ing)?|tools?|functions?")


class Toolbox:
    def __init__(self, encoder: Encoder, retained: Batch) -> None:
        called = (e.tool for t in retained.traces for e in t.events if e.kind == Kind.CALLED)
        self.names = [name for name, _ in Counter(called).most_common(MAX_TOOLS)]
        self._encoder = encoder
        self._vectors = encoder.embed([spell_out(name) for name in self.names])

    def label(self, tool: str) -> str:
        """The tool's name as traces give it; empty if only the monitor's words do."""
        return next((name for name in self.names if tool_id(name) == tool_id(tool)), "")

    def named(self, clause: str) -> str | None:
        """A tool that the clause calls by its very name, even if no trace has shown it yet."""
        tokens = re.findall(r"[\w.-]*\w", clause)
        known = (n for n in self.names if " " in spell_out(n) and n.lower() in tokens)
        return next(known, None) or next(iter(SNAKE_CASE.findall(clause)), None)

    def described(self, clause: str, min_cosine: float = MIN_COSINE) -> str | None:
        """The tool that means much the same as the clause, and whose name its words cover."""
        if name := self.named(clause):
            return name
        words = [word for word in keywords(clause) if not CALLING.fullmatch(word)]
        if not words or not self.names:
            return None
        cosines = self._vectors @ self._encoder.embed([" ".join(words)])[0]
        coverage = np.array([self.coverage(words, name) for name in self.names])
        fitness = (cosines + coverage) * (cosines >= min_cosine) * (coverage >= MIN_COVERAGE)
        return self.names[fitness.argmax()] if fitness.any() else None

    def coverage(self, words: list[str], tool: str) -> float:
        meant = [synonyms(self._encoder, word) for word in words]
        parts = [term(part) for part in keywords(spell_out(tool))]
        return sum(max(m.get(part, 0) for m in meant) for part in parts) / max(len(parts), 1)

    def is_all_of(self, clause: str, tool: str) -> bool:
        """Whether the clause says no more than that the tool is used."""
        parts = keywords(spell_out(tool))
        words = [w for w in keywords(clause.replace(tool.lower(), "")) if not CALLING.fullmatch(w)]
        return all(self.coverage(parts, word) > 0 for word in words) if parts else False
