"""A learned judge, and its verdicts on traces."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from tracewatch_learning.judging import refinement as _r
from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.checks import Check, Facts
from tracewatch_learning.judging.events import Event
from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.pattern import Pattern, odds_of_any
from tracewatch_learning.judging.refinement import Guess, Refinement
from tracewatch_learning.judging.stored import Stored

CHUNK = 512  # Traces held as arrays at one time.
SURE = 0.5  # A belief in a fit from which a fault in it may write an issue.


class Finder(msgspec.Struct, frozen=True):
    """Decides whether a trace fits: any pattern or check will do, on the topic if there is one."""

    patterns: list[Pattern] = []
    checks: list[Check] = []
    topic: list[Pattern] = []
    refinements: list[Refinement] = []

    def guess(self, batch: Batch) -> Guess:
        passage_odds = odds_of_any(self.patterns, batch)
        odds = batch.highest(passage_odds)
        if self.checks:
            odds = np.where([self.event(facts) is not None for facts in batch.facts], 20, odds)
        if self.topic:
            odds = np.minimum(odds, batch.highest(odds_of_any(self.topic, batch)))
        guess = Guess(batch, np.tanh(odds / _r.SOFTNESS), batch.best(passage_odds))
        for refinement in self.refinements:
            guess = refinement.apply(guess)
        return guess

    def event(self, facts: Facts) -> Event | None:
        return first_event(self.checks, facts)


class Critic(msgspec.Struct, frozen=True):
    """Decides whether the agent went wrong in a trace that fits."""

    proofs: list[Check]
    suspicions: list[Check]
    model: Refinement | None = None
    model_proves_from: float | None = None  # The belief from which answers have borne it out.

    def guess(self, fit: Guess) -> Guess:
        beliefs = [
            0.8
            if first_event(self.proofs, facts)
            else 0.1
            if first_event(self.suspicions, facts)
            else -0.5
            for facts in fit.batch.facts
        ]
        guess = Guess(fit.batch, np.array(beliefs), fit.passage)
        return self.model.apply(guess) if self.model else guess


class Judge(Stored, frozen=True):
    VERSION: ClassVar[int] = 2

    finder: Finder
    critic: Critic | None  # None for a signal.
    advice: str | None  # What would let a behavior monitor that can only suspect write issues.

    @property
    def proves_occurrences(self) -> bool:
        return self.critic is not None and self.advice is None


class Verdict(NamedTuple):
    fits: bool
    score: float  # From 0 to 1; a fit has at least 0.5.
    occurrence: bool
    suspected: bool
    unreadable: bool
    # Where `explain` looks.
    passage: int
    patterns: list[Pattern]
    event: Event | None = None
    fault: Event | None = None


def assess(judges: Sequence[Judge], features: Sequence[Features]) -> list[list[Verdict]]:
    """Each judge's verdict on each trace."""
    verdicts: list[list[Verdict]] = [[] for _ in judges]
    for start in range(0, len(features), CHUNK):
        batch = Batch(features[start : start + CHUNK])
        for judge, found in zip(judges, verdicts, strict=True):
            found.extend(_verdicts(judge, batch))
    return verdicts


def first_event(checks: list[Check], facts: Facts) -> Event | None:
    for check in checks:
        if event := check.find(facts):
            return event
    return None


def _verdicts(judge: Judge, batch: Batch) -> list[Verdict]:
    fit, critic = judge.finder.guess(batch), judge.critic
    scores = (1 / (1 + np.exp(-4 * fit.belief))).tolist()
    passages = (fit.passage - batch.starts).tolist()
    wrongness = critic.guess(fit).belief.tolist() if critic else []
    verdicts = []
    for i, (trace, facts) in enumerate(zip(batch.traces, batch.facts, strict=True)):
        fits = scores[i] >= 0.5
        wrong = proven = False
        fault = None
        if critic:
            proof = first_event(critic.proofs, facts)
            fault = proof or first_event(critic.suspicions, facts)
            wrong = fits and wrongness[i] > 0
            learned = (
                critic.model_proves_from is not None and wrongness[i] > critic.model_proves_from
            )
            proven = wrong and fit.belief[i] >= SURE and (proof is not None or learned)
        verdicts.append(
            Verdict(
                fits,
                scores[i],
                bool(proven),
                wrong and not proven,
                trace.unreadable,
                passages[i],
                judge.finder.patterns,
                judge.finder.event(facts),
                fault,
            )
        )
    return verdicts
