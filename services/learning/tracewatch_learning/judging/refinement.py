"""Corrects a first guess from answers, by Gaussian process regression on what it got wrong.

An answer that the guess already had right changes little. One that it had wrong moves the traces
that resemble it, the more the closer they are.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from tracewatch_learning.judging.batch import PARTS, Batch, Indices, Mask
from tracewatch_learning.judging.encoder import WIDTH, Floats

SOFTNESS = 3.0


@dataclass(frozen=True, slots=True)
class Guess:
    """What a judge believes of each trace in a batch."""

    batch: Batch
    belief: Floats  # From about -1, certainly not, to 1.
    passage: Indices  # The passage that comes closest to showing it.

    @property
    def focus(self) -> Floats:
        return self.batch.vectors[self.passage]

    @property
    def doubt(self) -> Floats:
        return 1 - np.minimum(self.belief**2, 1)


@dataclass(frozen=True, slots=True)
class Kernel:
    """How far each kind of resemblance between two traces carries an answer."""

    parts: dict[str, float]  # Of their profiles.
    focus: float
    twins: float  # Of nearly the same focus.
    threshold: float  # Of both being borderline.
    offset: float
    noise: float
    reach: float = 3.0


class Refinement(msgspec.Struct, frozen=True):
    weights: bytes  # Of the profile, the focus, the doubt and 1.
    anchors: bytes  # The focus of each answered trace.
    pulls: list[float]
    reach: float

    def apply(self, guess: Guess) -> Guess:
        weights = np.frombuffer(self.weights, "<f4")
        anchors = np.frombuffer(self.anchors, "<f2").reshape(-1, WIDTH).astype(np.float32)
        profile, focus, (doubt, offset) = np.split(weights, [-WIDTH - 2, -2])
        shift = guess.batch.profiles @ profile + guess.focus @ focus + doubt * guess.doubt + offset
        shift += _closeness(guess.focus, anchors, self.reach) @ np.array(self.pulls)
        return Guess(guess.batch, guess.belief + shift, guess.passage)


def refine(
    guess: Guess, rows: Indices, truth: Mask, weights: Floats, kernel: Kernel
) -> tuple[Refinement, Floats]:
    """Learn from the truth about some rows. Also gives each one's belief had it been left out."""
    design = np.hstack(
        [
            guess.batch.profiles[rows],
            guess.focus[rows],
            guess.doubt[rows, None],
            np.ones((len(rows), 1)),
        ],
        dtype=np.float32,
    )
    # Shrunk towards zero, since the mean of a few traces is no picture of the usual one.
    totals = [guess.batch.profiles.sum(axis=0), guess.focus.sum(axis=0), [0, 0]]
    centre = (np.concatenate(totals) / (len(guess.batch) + 5)).astype(np.float32)
    design -= centre
    scales = [
        *(kernel.parts.get(part, 0) for part in PARTS),
        kernel.focus,
        kernel.threshold,
        kernel.offset,
    ]
    scaled = design * np.repeat(np.array(scales, np.float32), [*PARTS.values(), WIDTH, 1, 1])
    anchors = guess.focus[rows]
    covariance = scaled @ design.T + kernel.twins * _closeness(anchors, anchors, kernel.reach)
    precision = np.linalg.inv(covariance + np.diag(kernel.noise / weights))
    target = np.where(truth, 1.0, -1.0)
    dual = precision @ (target - guess.belief[rows])
    linear = dual @ scaled
    linear[-1] -= linear @ centre
    kept = slice(None if kernel.twins else 0)
    refinement = Refinement(
        linear.astype("<f4").tobytes(),
        anchors[kept].astype("<f2").tobytes(),
        (kernel.twins * dual[kept]).tolist(),
        kernel.reach,
    )
    return refinement, target - dual / np.diag(precision)


def _closeness(these: Floats, those: Floats, reach: float) -> Floats:
    closeness: Floats = np.exp(reach * (these @ those.T - 1))
    return closeness
