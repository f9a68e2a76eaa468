"""Tells a teacher that reads traces from one whose well-formed replies are guesses.

Its first labels include the plainest cases, on which the local judge is seldom wrong. A teacher may
overrule the judge on many traces, but not find fits everywhere, nor miss the clearest ones.
"""

from collections.abc import Mapping

from tracewatch_learning.judging import Example

PLAIN_FIT = 0.9  # A score.
PLAIN_FITS_ASKED = 6
MIN_CASES = 3
MOSTLY = 0.8
FAILED = "The teacher's labels were wrong on the plainest traces, so this monitor does not use it"


def plainest_fits(scores: Mapping[str, float]) -> list[str]:
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:PLAIN_FITS_ASKED]
    return [trace_id for trace_id in best if scores[trace_id] >= PLAIN_FIT]


def is_guessing(labels: Mapping[str, Example], scores: Mapping[str, float]) -> bool:
    plain = [label.fits for i, label in labels.items() if scores[i] >= PLAIN_FIT]
    far_off = [label.fits for i, label in labels.items() if scores[i] <= 1 - PLAIN_FIT]
    misses_fits = len(plain) >= MIN_CASES and sum(plain) < MOSTLY * len(plain)
    return misses_fits or (len(far_off) >= MIN_CASES and sum(far_off) > MOSTLY * len(far_off))
