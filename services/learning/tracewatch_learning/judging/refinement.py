"""Corrects a first guess from answers, by Gaussian process regression on what it got wrong.

An answer that the guess already had right changes little. One that it had wrong moves the traces
that resemble it, the more the closer they are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from tracewatch_learning.judging.batch import PARTS, Batch, Indices, Mask
from tracewatch_learning.judging.encoder import WIDTH, Floats

TWIN_FALLOFF = 2.5


class Guess(NamedTuple):
    """What a judge believes of each trace in a batch."""

    batch: Batch
    belief: Floats  # From about -1, certainly not, to 1.
    passage: Indices  # The passage that comes closest to fitting.
    focus: Floats  # Its vector.


class Answers(NamedTuple):
    rows: Indices
    truth: Mask
    weights: Floats


@dataclass(frozen=True, slots=True)
class Kernel:
    """How far each kind of resemblance between two traces carries an answer."""

    parts: dict[str, float]  # Of their profiles.
    focus: float
    twins: float  # Of nearly the same focus.
    offset: float  # Of any two traces at all.
    noise: float  # How much an answer itself is doubted.


class Refinement(msgspec.Struct, frozen=True):
    weights: bytes  # Of the profile and the focus.
    offset: float
    anchors: bytes  # The focus of each answered trace.
    pulls: list[float]  # Of each anchor on its twins.

    def apply(self, guess: Guess) -> Guess:
        weights = np.frombuffer(self.weights, "<f4")
        anchors = np.frombuffer(self.anchors, "<f2").reshape(-1, WIDTH).astype(np.float32)
        shift = guess.batch.profiles @ weights[:-WIDTH] + guess.focus @ weights[-WIDTH:]
        pull = _closeness(guess.focus, anchors) @ np.array(self.pulls)
        return guess._replace(belief=guess.belief + shift + pull + self.offset)


def refine(guess: Guess, answers: Answers, kernel: Kernel) -> tuple[Refinement, Floats]:
    """Also gives the belief about each answered trace had its own answer been left out."""
    rows, truth, weights = answers
    columns = (guess.batch.profiles, guess.focus)
    # Shrunk towards zero, since the mean of a few traces is no picture of the usual one.
    centre = np.concatenate([part.sum(axis=0) for part in columns]) / (len(guess.batch) + 5)
    design = np.hstack([part[rows] for part in columns]) - centre
    scales = np.array([*(kernel.parts.get(part, 0) for part in PARTS), kernel.focus], np.float32)
    scaled = design * np.repeat(scales, [*PARTS.values(), WIDTH])
    anchors = guess.focus[rows]
    covariance = scaled @ design.T + kernel.twins * _closeness(anchors, anchors) + kernel.offset
    precision = np.linalg.inv(covariance + np.diag(kernel.noise / weights))

    target = np.where(truth, 1.0, -1.0)
    dual = precision @ (target - guess.belief[rows])
    linear = dual @ scaled
    anchored = len(rows) if kernel.twins else 0
    refinement = Refinement(
        weights=linear.astype("<f4").tobytes(),
        offset=float(kernel.offset * dual.sum() - linear @ centre),
        anchors=anchors[:anchored].astype("<f2").tobytes(),
        pulls=(kernel.twins * dual[:anchored]).tolist(),
    )
    return refinement, target - dual / np.diag(precision)


def _closeness(these: Floats, those: Floats) -> Floats:
    closeness: Floats = np.exp(TWIN_FALLOFF * (these @ those.T - 1))
    return closeness
