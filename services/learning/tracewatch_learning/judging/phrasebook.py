"""How people put common requests when they do not use the words that name them."""

import tomllib
from functools import cache
from importlib.resources import files

from tracewatch_learning.judging.encoder import Encoder, Floats
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.words import keywords

MIN_LIKENESS = 0.75

PHRASEBOOK: dict[str, dict[str, list[str]]] = tomllib.loads(
    (files(__package__) / "phrasebook.toml").read_text(encoding="utf-8")
)


def usual_phrasings(encoder: Encoder, clauses: list[str], speaker: Speaker) -> list[str]:
    """The lines under the heading that means the same as one of the clauses, if there is one."""
    if speaker.name.lower() not in PHRASEBOOK or not clauses:
        return []
    lines, names = _headings(encoder, speaker)
    likeness = (names @ _gist(encoder, clauses).T).max(axis=1)
    return lines[likeness.argmax()] if likeness.max() >= MIN_LIKENESS else []


@cache
def _headings(encoder: Encoder, speaker: Speaker) -> tuple[list[list[str]], Floats]:
    entries = PHRASEBOOK[speaker.name.lower()].items()
    named = {name: lines for heading, lines in entries for name in heading.split(", ")}
    return list(named.values()), _gist(encoder, list(named))


def _gist(encoder: Encoder, clauses: list[str]) -> Floats:
    return encoder.embed([" ".join(keywords(clause)) for clause in clauses])
