"""Chooses the traces whose answers would teach a judge most."""

from collections.abc import Sequence

import numpy as np

from tracewatch_learning.judging.batch import SKETCH_WIDTH, Batch
from tracewatch_learning.judging.encoder import unit
from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.judge import Judge

# The most is learned from beliefs around this one: fits, but only just.
BORDERLINE, SPREAD = 0.05, 0.5
# The worth of asking whether the agent went wrong in a fit, against 1 for a borderline trace.
SUSPECT, OTHER_FIT = 1.0, 0.3
EVENTS_SHARE = 0.3  # Of two traces' likeness; the rest is what their users said.


def choose_for_review(
    judge: Judge, features: Sequence[Features], limit: int, reviewed: Sequence[Features] = ()
) -> list[int]:
    """Positions in `features`, best first, unlike each other and the traces already `reviewed`."""
    batch, count = Batch([*features, *reviewed]), len(features)
    fit = judge.finder.guess(batch)
    worth = np.exp(-np.abs(fit.belief - BORDERLINE) / SPREAD)
    if critic := judge.critic:
        suspected = (critic.guess(fit).belief > 0) & ~batch.found_by(critic.proofs)
        worth += (fit.belief > 0) * np.where(suspected, SUSPECT, OTHER_FIT)

    events = batch.profiles[:, -SKETCH_WIDTH:]
    looks = unit(np.hstack([fit.focus * (1 - EVENTS_SHARE) ** 0.5, events * EVENTS_SHARE**0.5]))
    likeness = (looks[:count] @ looks[count:].T).max(axis=1, initial=0)
    chosen: list[int] = []
    for _ in range(min(limit, count)):
        value = worth[:count] * (1.02 - likeness**2)
        value[chosen] = -1
        chosen.append(int(value.argmax()))
        likeness = np.maximum(likeness, looks[:count] @ looks[chosen[-1]])
    return chosen
