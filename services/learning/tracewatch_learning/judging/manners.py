"""Learns a way of speaking, such as frustration or refusal, from the examples shipped with it."""

import re
import tomllib
from functools import cache
from importlib.resources import files

import msgspec
import numpy as np

from tracewatch.traces.v1.conversation_pb2 import (
    TURN_KIND_AGENT,
    TURN_KIND_USER,
    Conversation,
    Turn,
)
from tracewatch_learning.judging.batch import Batch, Mask
from tracewatch_learning.judging.encoder import WIDTH, Encoder, Floats
from tracewatch_learning.judging.features import extract_features
from tracewatch_learning.judging.paraphrases import RELATED, SAME, likenesses
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.pattern import Pattern
from tracewatch_learning.judging.terms import terms_of

# Of one word against a passage's unit vector. Replies are only skimmed, so their words count more.
TERM_SCALE = {Speaker.USER: 0.28, Speaker.AGENT: 0.6}
GIVEAWAY = 2.0  # Log-odds. Such a word tells even when the rest of a passage is about other things.
STRENGTH = 10.0  # The inverse of the regularisation.


class Manner(msgspec.Struct, frozen=True):
    speaker: str
    cue: str
    unlike: list[str]
    examples: str
    caution: float = 0.0
    giveaways: str = ""


_LIBRARY = tomllib.loads((files(__package__) / "manners.toml").read_text(encoding="utf-8"))
ORDINARY: dict[str, str] = _LIBRARY.pop("ordinary")
MANNERS = msgspec.convert(_LIBRARY, dict[str, Manner])


def named_manner(encoder: Encoder, clauses: list[str], speaker: Speaker | None) -> str | None:
    for key, likeness in likenesses(encoder, clauses).items():
        if (manner := MANNERS.get(key)) is None:
            continue
        # A request is the user's, but only the reply shows that it is unsupported.
        speaks = speaker in (None, Speaker[manner.speaker.upper()]) or key == "unsupported_request"
        is_cued = any(re.search(manner.cue, clause) for clause in clauses)
        if speaks and likeness >= (RELATED if is_cued else SAME):
            return key
    return None


@cache
def learn_manner(encoder: Encoder, key: str) -> Pattern:
    manner = MANNERS[key]
    speaker = Speaker[manner.speaker.upper()]
    contrast = ORDINARY[manner.speaker] + "".join(MANNERS[k].examples for k in manner.unlike)
    batch = _spoken(encoder, manner.examples + contrast, speaker)
    present = np.zeros((len(batch.vectors), len(batch.vocabulary)))
    present[batch.passage_at, batch.term_at] = TERM_SCALE[speaker]
    rows = batch.speakers == speaker
    design = np.hstack([batch.vectors, present, np.ones((len(present), 1))])[rows]
    labels = batch.trace_of[rows] < len(manner.examples.splitlines())
    weights = np.where(labels, (~labels).sum() / labels.sum(), 1.0)
    fitted = STRENGTH * _logistic(STRENGTH * design @ design.T, labels, weights) @ design
    term_weights = (TERM_SCALE[speaker] * fitted[WIDTH:-1]).tolist()
    terms = dict(zip(batch.vocabulary.tolist(), term_weights, strict=True))
    terms |= {hashed: terms.get(hashed, 0) + GIVEAWAY for hashed in terms_of(manner.giveaways)}
    return Pattern(speaker, fitted[:WIDTH].tolist(), terms, float(fitted[-1]) - manner.caution)


@cache
def ordinary_speech(encoder: Encoder, speaker: Speaker) -> Floats:
    """The mean vector of everyday passages."""
    speaker = min(speaker, Speaker.AGENT)
    batch = _spoken(encoder, ORDINARY[speaker.name.lower()], speaker)
    mean: Floats = batch.vectors[batch.speakers == speaker].mean(axis=0)
    return mean


def _spoken(encoder: Encoder, lines: str, speaker: Speaker) -> Batch:
    """Each line as a trace of its own."""
    kind = TURN_KIND_USER if speaker == Speaker.USER else TURN_KIND_AGENT
    spoken = [Conversation(turns=[Turn(kind=kind, text=line)]) for line in lines.splitlines()]
    return Batch(extract_features(encoder, spoken))


def _logistic(kernel: Floats, labels: Mask, weights: Floats) -> Floats:
    """Ridge logistic regression by Newton's method, in the dual as there are few examples."""
    odds = dual = np.zeros(len(labels))
    for _ in range(8):
        chance = 1 / (1 + np.exp(-odds))
        curvature = weights * chance * (1 - chance)
        pull = curvature * odds + weights * (labels - chance)
        dual = np.linalg.solve(np.eye(len(labels)) + curvature[:, None] * kernel, pull)
        odds = kernel @ dual
    return dual
