"""Learns to find what a description is about, from its meaning and its keywords together."""

from functools import lru_cache

import msgspec
import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.encoder import Encoder, Floats, unit
from tracewatch_learning.judging.manners import ordinary_speech
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.pattern import Pattern
from tracewatch_learning.judging.terms import term
from tracewatch_learning.judging.words import in_first_person, keywords

SYNONYM_FLOOR, SYNONYM_CEILING = 0.45, 0.9  # Cosines at which a word counts nothing, and fully.
KEYWORD_WEIGHT = 0.25
ON_TOPIC = 0.45  # A cosine above which a passage is no part of the agent's background.
ORDINARY_PASSAGES = 30  # The weight of everyday speech in that background.
# A fit needs this much evidence whatever the other traces look like, so nothing need be found.
FLOOR = 0.34
PEAK_SHARE = 0.42
STEEPNESS = 12.0  # Log-odds for one unit of evidence.
ASIDE = 0.15


def learn_topic(
    encoder: Encoder, clauses: list[str], speaker: Speaker, retained: Batch, handicap: float = 0
) -> Pattern:
    clauses = [clause for clause in clauses if keywords(clause)] or clauses
    direction = _direction(encoder, clauses, speaker, retained)
    weights = _keyword_weights(encoder, clauses, speaker, retained)
    pattern = Pattern(
        speaker,
        (STEEPNESS * direction).tolist(),
        {hashed: STEEPNESS * KEYWORD_WEIGHT * weight for hashed, weight in weights.items()},
        0.0,
    )
    threshold = STEEPNESS * FLOOR
    if len(retained):
        # Where some traces match very well, a middling match is more often a near miss.
        typical, peak = np.quantile(retained.highest(pattern.odds(retained)), [0.25, 0.99])
        typical = min(typical, STEEPNESS * 0.15)
        threshold = max(threshold, float(typical + PEAK_SHARE * (peak - typical)))
    return msgspec.structs.replace(pattern, bias=-threshold - STEEPNESS * handicap)


@lru_cache(maxsize=256)
def synonyms(encoder: Encoder, word: str) -> dict[int, float]:
    """The terms that may stand for a word, each with how well it does, up to 1."""
    similar = sorted(encoder.similar_words(word, SYNONYM_FLOOR).items(), key=lambda pair: pair[1])
    spread = SYNONYM_CEILING - SYNONYM_FLOOR
    closeness = {
        term(other): min(1, (cosine - SYNONYM_FLOOR) / spread) for other, cosine in similar
    }
    return closeness | {term(word): 1.0}


def _direction(encoder: Encoder, clauses: list[str], speaker: Speaker, retained: Batch) -> Floats:
    """The description's vector, less what all of the agent's passages have in common."""
    texts = [*map(in_first_person, clauses), *(" ".join(keywords(c)) for c in clauses)]
    vectorize = encoder.read if speaker == Speaker.USER else encoder.skim
    meaning = unit(vectorize([encoder.tokenize(text) for text in texts]).sum(axis=0))
    off_topic = (retained.speakers == speaker) & (retained.vectors @ meaning < ON_TOPIC)
    everyday = ORDINARY_PASSAGES * ordinary_speech(encoder, speaker)
    background = unit(retained.vectors[off_topic].sum(axis=0) + everyday)
    return unit(meaning - background * (meaning @ background))


def _keyword_weights(
    encoder: Encoder, clauses: list[str], speaker: Speaker, retained: Batch
) -> dict[int, float]:
    """Keywords and their synonyms, weighted by how rarely the speaker uses them."""
    words = {term(word): word for clause in clauses for word in keywords(clause)}
    spoken = retained.speakers == speaker
    uses = [(retained.highest(retained.sum_terms({t: 1}) * spoken) > 0).sum() for t in words]
    rarity = unit(np.log((len(retained) + 40) / (np.array(uses) + 20)))
    weights: dict[int, float] = {}
    for word, weight in zip(words.values(), rarity.tolist(), strict=True):
        for hashed, closeness in synonyms(encoder, word).items():
            weights[hashed] = max(weights.get(hashed, 0), weight * closeness)
    return weights
