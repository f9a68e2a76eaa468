"""Learns to find what a description is about, from its meaning and its keywords together."""

from functools import lru_cache

import numpy as np

from tracewatch_learning.judging.batch import Batch, Mask
from tracewatch_learning.judging.encoder import Encoder, Floats, unit
from tracewatch_learning.judging.manners import ordinary_speech
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.pattern import LENGTH_PENALTY, Pattern
from tracewatch_learning.judging.phrasebook import usual_phrasings
from tracewatch_learning.judging.terms import term
from tracewatch_learning.judging.words import in_first_person, keywords

SYNONYM_FLOOR, SYNONYM_CEILING = 0.45, 0.9  # Cosines at which a word counts nothing, and fully.
ON_TOPIC = 0.45  # A cosine above which a passage is no part of the agent's background.
ORDINARY_PASSAGES = 30  # The weight of everyday speech in that background.

# A passage's evidence is its cosine with the description, plus this much for the keywords.
KEYWORD_WEIGHT = 0.18
# A fit needs this much whatever the other traces look like, so nothing need be found at all.
# The floor rises as traces accumulate, since a real subject would by then have shown clearly.
FIRST_FLOOR, FLOOR = 0.29, 0.345
CLEAR = 0.45  # Passages with this much show how the agent's own users put it.
# Where some traces match very well, one that matches less than half as well is a near miss.
PEAK_SHARE = 0.5
FEW_TRACES = 100  # The number at which that counts half.
STEEPNESS = 12.0  # Log-odds for one unit of evidence.


def learn_topic(
    encoder: Encoder, clauses: list[str], speaker: Speaker, retained: Batch, handicap: float = 0
) -> Pattern:
    clauses = [clause for clause in clauses if keywords(clause)] or clauses
    direction = _direction(encoder, clauses, speaker, retained)
    weights = _keyword_weights(encoder, clauses, speaker, retained)
    threshold = FIRST_FLOOR
    if (spoken := retained.speakers == speaker).any():
        from_keywords = retained.sum_terms(weights)
        evidence = (retained.vectors @ direction + from_keywords) * spoken
        direction = unit(direction + _local_wording(retained, evidence, spoken))
        evidence = (retained.vectors @ direction + from_keywords) * spoken
        peak = np.quantile(
            retained.highest(evidence - LENGTH_PENALTY / STEEPNESS * retained.length), 0.995
        )
        trust = len(retained) / (len(retained) + FEW_TRACES)
        threshold += trust * (max(FLOOR, PEAK_SHARE * float(peak)) - FIRST_FLOOR)
    return Pattern(
        speaker,
        (STEEPNESS * direction).tolist(),
        {hashed: STEEPNESS * weight for hashed, weight in weights.items()},
        -STEEPNESS * (threshold + handicap),
    )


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
    if phrasings := usual_phrasings(encoder, clauses, speaker):
        meaning = unit(
            meaning + unit(vectorize([encoder.tokenize(p) for p in phrasings]).sum(axis=0))
        )
    off_topic = (retained.speakers == speaker) & (retained.vectors @ meaning < ON_TOPIC)
    everyday = ORDINARY_PASSAGES * ordinary_speech(encoder, speaker)
    background = unit(retained.vectors[off_topic].sum(axis=0) + everyday)
    return unit(meaning - background * (meaning @ background))


def _local_wording(retained: Batch, evidence: Floats, spoken: Mask) -> Floats:
    """What sets the clearest matches apart from the speaker's other passages."""
    best = retained.best(evidence)
    clear = best[evidence[best] > max(CLEAR, 0.6 * evidence.max())]
    contrast = retained.vectors[clear] - retained.vectors[spoken].mean(axis=0)
    wording: Floats = contrast.sum(axis=0) / (len(clear) + 2)
    return wording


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
            weights[hashed] = max(weights.get(hashed, 0), KEYWORD_WEIGHT * weight * closeness)
    return weights
