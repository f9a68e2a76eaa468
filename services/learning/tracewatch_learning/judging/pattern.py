"""A linear classifier of one speaker's passages."""

from collections.abc import Sequence

import msgspec
import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.encoder import Floats
from tracewatch_learning.judging.passages import Speaker

NEVER = -20.0
# Every further passage is another chance of a false match, so a long trace needs a clearer one.
LENGTH_PENALTY = 0.5


class Pattern(msgspec.Struct, frozen=True):
    speaker: Speaker
    direction: list[float]
    terms: dict[int, float]
    bias: float

    def odds(self, batch: Batch) -> Floats:
        """For each passage, the log-odds that it shows the pattern."""
        meaning = batch.vectors @ np.array(self.direction, np.float32)
        odds = meaning + batch.sum_terms(self.terms) + self.bias - LENGTH_PENALTY * batch.length
        return np.where(batch.speakers == self.speaker, odds, NEVER)


def odds_of_any(patterns: Sequence[Pattern], batch: Batch) -> Floats:
    odds = [np.full(len(batch.vectors), NEVER), *(pattern.odds(batch) for pattern in patterns)]
    highest: Floats = np.max(odds, axis=0)
    return highest
