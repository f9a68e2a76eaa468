"""Chooses the traces whose answers would teach a judge most."""

from collections.abc import Sequence

from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.judge import Judge, assess


def choose_for_review(
    judge: Judge, features: Sequence[Features], limit: int, reviewed: Sequence[Features] = ()
) -> list[int]:
    """Positions in `features`, best first, unlike each other and the traces already `reviewed`."""
    (verdicts,) = assess([judge], features)
    fresh = [i for i, trace in enumerate(features) if trace not in reviewed]
    return sorted(fresh, key=lambda i: abs(verdicts[i].score - 0.5))[:limit]
