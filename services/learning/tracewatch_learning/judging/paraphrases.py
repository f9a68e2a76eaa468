"""Recognises a description of an event or a manner by its meaning, however it is worded."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from tracewatch_learning.judging.encoder import Encoder, Floats, unit
from tracewatch_learning.judging.words import USER, keywords

# Likenesses from which words mean a heading: by themselves, and when they also hold its cue.
SAME, RELATED = 0.66, 0.45

PARAPHRASES: dict[str, list[str]] = tomllib.loads(
    (files(__package__) / "paraphrases.toml").read_text(encoding="utf-8")
)


def likenesses(encoder: Encoder, clauses: Sequence[str]) -> dict[str, float]:
    """For each heading, how near the clauses come to one of its lines. The nearest is first."""
    said = _vectors(encoder, [c for c in (*clauses, " ".join(clauses)) if keywords(c)])
    found = {key: float((lines @ said.T).max(initial=0)) for key, lines in _lines(encoder).items()}
    return dict(sorted(found.items(), key=lambda item: -item[1]))


@cache
def _lines(encoder: Encoder) -> dict[str, Floats]:
    return {key: _vectors(encoder, lines) for key, lines in PARAPHRASES.items()}


def _vectors(encoder: Encoder, clauses: list[str]) -> Floats:
    """Half is the keywords alone, since whole sentences about "the user" all look alike."""
    whole = [re.sub(r"\b(assistant|bot|chatbot|ai|llm)\b", "agent", c) for c in clauses]
    whole = [re.sub(rf"\b{USER}\b", "user", clause) for clause in whole]
    gists = [" ".join(keywords(clause)) for clause in clauses]
    return unit(np.hstack([encoder.embed(whole), encoder.embed(gists)]))
