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
KEYWORD_WEIGHT = 0.22
TELLING_WORDS = 0.4  # Their share in the description's vector, against 1 for its sentences.
# A fit needs this much whatever the other traces look like, so nothing need be found at all.
# The floor rises as traces accumulate, since a real subject would by then have shown clearly.
FIRST_FLOOR, FLOOR = 0.31, 0.385
CLEAR = 0.42  # Passages with this much show how the agent's own users put it.
# Where some traces match very well, one that matches less than half as well is a near miss.
PEAK_SHARE = 0.5
FEW_TRACES = 100  # The number at which that counts half.
STEEPNESS = 12.0  # Log-odds for one unit of evidence.


def learn_topic(
    encoder: Encoder, clauses: list[str], speaker: Speaker, retained: Batch, handicap: float = 0
) -> Pattern:
    clauses = [clause for clause in clauses if keywords(clause)] or clauses
    importance = _importance(encoder, clauses, speaker, retained)
    direction = _direction(encoder, clauses, importance, speaker, retained)
    weights = _keyword_weights(encoder, importance)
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


def _direction(
    encoder: Encoder,
    clauses: list[str],
    importance: dict[str, float],
    speaker: Speaker,
    retained: Batch,
) -> Floats:
    """The description's vector, less what all of the agent's passages have in common."""
    texts = [*map(in_first_person, clauses), *(" ".join(keywords(c)) for c in clauses)]
    vectorize = encoder.read if speaker == Speaker.USER else encoder.skim
    meaning = unit(vectorize([encoder.tokenize(text) for text in texts]).sum(axis=0))
    telling = np.square(list(importance.values())) @ encoder.embed_words(list(importance))
    meaning = unit(meaning + TELLING_WORDS * unit(telling))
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
    # One message sent a thousand times is still one way of putting it.
    contrast = np.unique(retained.vectors[clear], axis=0) - retained.vectors[spoken].mean(axis=0)
    wording: Floats = contrast.sum(axis=0) / (len(contrast) + 2)
    return wording


def _importance(
    encoder: Encoder, clauses: list[str], speaker: Speaker, retained: Batch
) -> dict[str, float]:
    """A keyword tells most if the speaker seldom uses it and it is near the description's gist."""
    words = {term(word): word for clause in clauses for word in keywords(clause)}
    spoken = retained.speakers == speaker
    uses = [(retained.highest(retained.sum_terms({t: 1}) * spoken) > 0).sum() for t in words]
    rarity = np.log((len(retained) + 40) / (np.array(uses) + 20))
    gist = unit(encoder.embed([" ".join(keywords(clause)) for clause in clauses]).sum(axis=0))
    nearness = np.maximum(encoder.embed_words(list(words.values())) @ gist, 0.02)
    return dict(zip(words.values(), unit(rarity * nearness**0.7).tolist(), strict=True))


def _keyword_weights(encoder: Encoder, importance: dict[str, float]) -> dict[int, float]:
    weights: dict[int, float] = {}
    for word, weight in importance.items():
        for hashed, closeness in synonyms(encoder, word).items():
            weights[hashed] = max(weights.get(hashed, 0), KEYWORD_WEIGHT * weight * closeness)
    return weights
