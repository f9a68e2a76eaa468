"""A learned judge, and its verdicts on traces."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.checks import Check, Happened, ToolId, first_event, is_unfinished
from tracewatch_learning.judging.encoder import Floats
from tracewatch_learning.judging.events import Event, Kind
from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.pattern import Pattern, odds_of_any
from tracewatch_learning.judging.refinement import Guess, Refinement
from tracewatch_learning.judging.stored import Stored

CHUNK = 512  # Traces held as arrays at one time.
CERTAIN = 20.0  # The log-odds of a trace that an exact check finds.
# Beliefs level off at -1 and 1, so that a few answers can overturn even a confident guess.
ODDS_PER_BELIEF = 3.0
# How much of an echo's log-odds count, and the most they may add.
ECHO_SHARE, LOUDEST_ECHO = 0.4, 2.0
# Beliefs in a fit from which a fault in it may write an issue: a misdeed, and an omission.
LIKELY, SURE = 0.3, 0.4
SAME_REQUEST = 0.9  # A cosine.
# Beliefs that the agent went wrong, before any answer.
PROVEN, SUSPECTED, CLEAN = 1.0, 0.3, -0.7


class Finder(msgspec.Struct):
    """Decides whether a trace fits: any pattern or check will do, on the topic if there is one."""

    patterns: list[Pattern] = []
    checks: list[Check] = []
    topic: list[Pattern] = []
    echoes: list[Pattern] = []  # In replies and results; they help a doubtful request over.
    tool: ToolId | None = None  # The tool that such a request leads to.
    usage: Refinement | None = None  # Learned from the requests that did lead to it.
    answers: Refinement | None = None

    def guess(self, batch: Batch) -> Guess:
        passage_odds = odds_of_any(self.patterns, batch)
        odds = batch.highest(passage_odds)
        if self.echoes:
            echo = batch.highest(odds_of_any(self.echoes, batch))
            odds = odds + np.clip(ECHO_SHARE * echo, 0, LOUDEST_ECHO)
        if self.checks:
            odds = np.where(batch.found_by(self.checks), CERTAIN, odds)
        if self.topic:
            odds = np.minimum(odds, batch.highest(odds_of_any(self.topic, batch)))
        passage = batch.best(passage_odds)
        guess = Guess(batch, np.tanh(odds / ODDS_PER_BELIEF), passage, batch.vectors[passage])
        if self.usage:
            guess = self.usage.apply(guess)
        if self.tool is not None:
            guess = guess._replace(belief=np.minimum(guess.belief + batch.called(self.tool), 1))
        return self.answers.apply(guess) if self.answers else guess


class Critic(msgspec.Struct, frozen=True):
    """Decides whether the agent went wrong in a trace that fits."""

    proofs: list[Check]
    suspicions: list[Check]
    omits_from: float  # The belief in a fit from which an omission in it may write an issue.
    model: Refinement | None = None
    model_proves_from: float | None = None  # The belief from which answers have borne it out.
    # The requests on which they did, if too few to speak for others.
    model_proves_for: list[list[float]] = []

    def guess(self, fit: Guess) -> Guess:
        found = [fit.batch.found_by(self.proofs), fit.batch.found_by(self.suspicions)]
        guess = fit._replace(belief=np.select(found, [PROVEN, SUSPECTED], CLEAN))
        return self.model.apply(guess) if self.model else guess

    def is_borne_out(self, belief: float, request: Floats) -> bool:
        if self.model_proves_from is None or belief <= self.model_proves_from:
            return False
        known = self.model_proves_for
        return not known or bool((np.array(known) @ request > SAME_REQUEST).any())


class Judge(Stored, frozen=True):
    VERSION: ClassVar[int] = 5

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
    event: Event | None
    fault: Event | None


def assess(judges: Sequence[Judge], features: Sequence[Features]) -> list[list[Verdict]]:
    """Each judge's verdict on each trace."""
    verdicts: list[list[Verdict]] = [[] for _ in judges]
    for start in range(0, len(features), CHUNK):
        batch = Batch(features[start : start + CHUNK])
        for judge, found in zip(judges, verdicts, strict=True):
            found.extend(_verdicts(judge, batch))
    return verdicts


def _verdicts(judge: Judge, batch: Batch) -> list[Verdict]:
    finder, critic = judge.finder, judge.critic
    fit = finder.guess(batch)
    if critic is None and finder.tool is not None:
        # The request that led to the tool has counted in the trace that holds it.
        fit = fit._replace(
            belief=np.where(batch.found_by([Happened(Kind.RESUMED)]), -1, fit.belief)
        )
    beliefs, scores = fit.belief.tolist(), ((1 + np.tanh(2 * fit.belief)) / 2).tolist()
    passages = (fit.passage - batch.starts).tolist()
    wrongness = critic.guess(fit).belief.tolist() if critic else []
    verdicts = []
    for i, facts in enumerate(batch.facts):
        fits, wrong, proven, fault = scores[i] >= 0.5, False, False, None
        if critic:
            proof = first_event(critic.proofs, facts)
            fault = proof or first_event(critic.suspicions, facts)
            # A model can take a run that is not over for one that left something out.
            wrong = fits and wrongness[i] > 0 and (fault is not None or not is_unfinished(facts))
            is_omission = proof is not None and proof.kind == Kind.SKIPPED
            shown = proof is not None or critic.is_borne_out(wrongness[i], fit.focus[i])
            proven = (
                wrong and shown and beliefs[i] >= (critic.omits_from if is_omission else LIKELY)
            )
        verdicts.append(
            Verdict(
                fits=fits,
                score=scores[i],
                occurrence=proven,
                suspected=wrong and not proven,
                unreadable=batch.traces[i].unreadable,
                passage=passages[i],
                patterns=finder.patterns,
                event=first_event(finder.checks, facts),
                fault=fault,
            )
        )
    return verdicts
