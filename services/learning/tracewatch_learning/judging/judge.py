"""A learned judge, and its verdicts on traces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.stored import Stored


class Judge(Stored, frozen=True):
    VERSION: ClassVar[int] = 1

    behavior: bool
    direction: list[float]
    bias: float
    check: Literal["failed", "repeated"] | None
    proves_occurrences: bool
    advice: str | None  # What would let a behavior monitor that can only suspect write issues.


@dataclass(frozen=True, slots=True)
class Verdict:
    fits: bool
    score: float  # From 0 to 1; a fit has at least 0.5.
    occurrence: bool
    suspected: bool
    unreadable: bool
    turn: int
    call: int | None


def assess(judges: Sequence[Judge], features: Sequence[Features]) -> list[list[Verdict]]:
    """Each judge's verdict on each trace."""
    return [[_verdict(judge, trace) for trace in features] for judge in judges]


def _verdict(judge: Judge, trace: Features) -> Verdict:
    odds = trace.vectors(len(judge.direction)) @ np.array(judge.direction) + judge.bias
    score = float(1 / (1 + np.exp(-odds.max())))
    call = trace.repeated if judge.check == "repeated" else trace.failed
    if judge.check and not judge.behavior:
        score = float(call is not None)
    fits = score >= 0.5
    wrong = fits and judge.behavior and call is not None
    proven = judge.proves_occurrences
    return Verdict(
        fits=fits,
        score=score,
        occurrence=wrong and proven,
        suspected=wrong and not proven,
        unreadable=trace.unreadable,
        turn=int(odds.argmax()),
        call=call if judge.check or judge.behavior else None,
    )
