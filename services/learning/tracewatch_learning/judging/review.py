"""Chooses the traces whose answers would teach a judge most."""

from collections.abc import Sequence

import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.judge import Judge

CENTRE, SPREAD, POWER, FAULT, MIX = 0.1, 0.7, 2.0, 0.6, 0.5


def choose_for_review(
    judge: Judge, features: Sequence[Features], limit: int, reviewed: Sequence[Features] = ()
) -> list[int]:
    """Positions in `features`, best first, unlike each other and the traces already `reviewed`."""
    batch = Batch([*features, *reviewed])
    fit = judge.finder.guess(batch)
    worth = np.exp(-np.abs(fit.belief - CENTRE) / SPREAD)
    if judge.critic:
        wrongness = judge.critic.guess(fit).belief
        worth += FAULT * (fit.belief > 0) * np.where(wrongness > 0, 1, 0.5)
    look = np.hstack([fit.focus * (1 - MIX) ** 0.5, batch.profiles[:, -1024:] * MIX**0.5])
    likeness = (look @ look[len(features) :].T).max(axis=1, initial=0)[: len(features)]
    worth, look = worth[: len(features)], look[: len(features)]
    chosen: list[int] = []
    for _ in range(min(limit, len(features))):
        value = worth * (1.02 - likeness**POWER)
        value[chosen] = -1
        chosen.append(int(value.argmax()))
        likeness = np.maximum(likeness, look @ look[chosen[-1]])
    return chosen
