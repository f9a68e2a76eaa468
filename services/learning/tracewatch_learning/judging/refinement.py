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

WIDTHS = [*PARTS.values(), WIDTH]  # Of the profile's parts, and of the focus.
TWIN_FALLOFF = 2.5
ROUNDS = 4  # Of finding the answers that still pull.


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
    # The beliefs that answers pull up to, and down to. One that is already past does not pull.
    yes: float = 1.0
    no: float = -1.0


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
    # The mean of a few requests is no picture of the usual one, so it is shrunk towards zero. But
    # what the agent does in every one of them is no sign of anything.
    is_request = np.repeat([*(part.startswith("request") for part in PARTS), True], WIDTHS)
    totals = np.concatenate([part.sum(axis=0) for part in columns])
    centre = totals / np.maximum(len(guess.batch) + 5 * is_request, 1).astype(np.float32)
    design = np.hstack([part[rows] for part in columns]) - centre
    scales = np.array([*(kernel.parts.get(part, 0) for part in PARTS), kernel.focus], np.float32)
    scaled = design * np.repeat(scales, WIDTHS)
    anchors = guess.focus[rows]
    covariance = scaled @ design.T + kernel.twins * _closeness(anchors, anchors) + kernel.offset
    noise = kernel.noise / weights

    target = np.where(truth, kernel.yes, kernel.no)
    error = target - guess.belief[rows]
    dual = np.zeros(len(rows))
    for _ in range(ROUNDS):
        pulling = target * (error - covariance @ dual) > 0
        system = covariance[np.ix_(pulling, pulling)] + np.diag(noise[pulling])
        dual[:] = 0
        dual[pulling] = np.linalg.solve(system, error[pulling])
    unseen = guess.belief[rows] + covariance @ dual
    unseen[pulling] = target[pulling] - dual[pulling] / np.diag(np.linalg.inv(system))

    linear = dual @ scaled
    anchored = pulling & bool(kernel.twins)
    refinement = Refinement(
        weights=linear.astype("<f4").tobytes(),
        offset=float(kernel.offset * dual.sum() - linear @ centre),
        anchors=anchors[anchored].astype("<f2").tobytes(),
        pulls=(kernel.twins * dual[anchored]).tolist(),
    )
    return refinement, unseen


def _closeness(these: Floats, those: Floats) -> Floats:
    closeness: Floats = np.exp(TWIN_FALLOFF * (these @ those.T - 1))
    return closeness
