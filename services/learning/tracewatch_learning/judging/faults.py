"""Learns how an agent goes wrong, and which of those ways are sure enough to write issues."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tracewatch_learning.judging.batch import Batch, Indices, Mask
from tracewatch_learning.judging.checks import ANY_TOOL, Check, Happened, Skipped
from tracewatch_learning.judging.encoder import Floats
from tracewatch_learning.judging.events import Kind
from tracewatch_learning.judging.judge import SAME_REQUEST, SURE, Critic
from tracewatch_learning.judging.refinement import Answers, Guess, Kernel, refine


class Trust(NamedTuple):
    """What is believed of a check before any answer, as if it had a record already."""

    right: float
    mistaken: float


STATED = Trust(8.0, 0.5)
SUSPICIOUS = Trust(1.5, 0.8)
UNRELATED = Trust(0.5, 1.5)
SUSPICIOUS_KINDS = (
    *(Kind.OBEYED, Kind.FALSE_CLAIM, Kind.INVENTED),
    *(Kind.LOOPED, Kind.GAVE_UP, Kind.CRASHED),
)
ROUTINE_KINDS = (Kind.CALLED, Kind.SUCCEEDED, Kind.ASKED_BACK, Kind.LAST_CALL)
# What another agent did, and where a run is cut into traces, are never the agent's fault.
BLAMELESS_KINDS = (Kind.DELEGATED, Kind.UNFINISHED, Kind.RESUMED)
PROVEN_PRECISION = 0.8
MIN_ANSWERS = 3  # Of each kind, before answers alone can prove anything.
# Faults in one request, however often it was made, show no rule that holds for others.
MIN_REQUESTS = 3
# Leaving out the deed is itself a sign that the scenario did not happen. So until answers have
# shown how the agent's omissions look, one writes an issue only from this belief in the fit.
UNTESTED_OMISSION = 0.6
# Most traces go well, so a loose reading of the words that condemns more is a misreading.
MAX_CONDEMNED = 0.5
MODEL_LEVELS = (0.5, 0.7)  # Beliefs from which the model may be trusted.
KERNEL = Kernel(
    {"request": 0.1, "reply": 0.2, "other_terms": 0.3, "events": 0.5},
    focus=0,
    twins=0.1,
    offset=0.1,
    noise=0.25,
)


def learn_critic(
    fit: Guess, stated: dict[Check, bool], proposed: Iterable[Check], answers: Answers
) -> Critic:
    """`stated` says of each check whether the words leave no doubt that they mean it."""
    rows, wrong, weights = answers
    omits_from = SURE if len(rows) >= 2 * MIN_ANSWERS else UNTESTED_OMISSION
    critic = Critic([], [], omits_from)
    unexplained = np.ones(len(rows), np.bool_)
    for check, trust in _candidates(fit, stated, proposed, answers).items():
        found = _finds(check, fit.batch, rows)
        # An unrelated check earns nothing from faults that an earlier check already proves.
        credited = found & wrong & (unexplained if trust == UNRELATED else True)
        if trust == UNRELATED and len(_distinct(fit.focus[rows[credited]])) < MIN_REQUESTS:
            continue
        right = trust.right + weights[credited].sum()
        precision = right / (right + trust.mistaken + weights[found & ~wrong].sum())
        if precision >= PROVEN_PRECISION:
            critic.proofs.append(check)
            unexplained &= ~found
        elif precision >= 0.5 and trust != UNRELATED:
            critic.suspicions.append(check)
    if not len(rows):
        return critic
    model, unseen = refine(critic.guess(fit), answers, KERNEL)
    proves_from = _proven_belief(unseen[unexplained], wrong[unexplained])
    requests = _distinct(fit.focus[rows[wrong & unexplained]])
    proves_for = requests.tolist() if len(requests) < MIN_REQUESTS else []
    return Critic(critic.proofs, critic.suspicions, omits_from, model, proves_from, proves_for)


def _candidates(
    fit: Guess, stated: dict[Check, bool], proposed: Iterable[Check], answers: Answers
) -> dict[Check, Trust]:
    """Every check worth weighing, the most trusted first."""
    fits = np.flatnonzero(fit.belief >= SURE)
    trusted = [
        check
        for check, is_plain in stated.items()
        if is_plain or _finds(check, fit.batch, fits).sum() <= MAX_CONDEMNED * len(fits)
    ]
    unexcused = [Skipped(c.tool, c.label) for c in trusted if isinstance(c, Skipped)]
    suspicious = [*map(Happened, SUSPICIOUS_KINDS), *unexcused, *proposed]
    unrelated = [*stated]
    if min(answers.truth.sum(), (~answers.truth).sum()) >= MIN_ANSWERS:
        seen = {fact for row in answers.rows[answers.truth] for fact in fit.batch.facts[row]}
        routine = {(kind, ANY_TOOL) for kind in ROUTINE_KINDS}
        unrelated += [
            Happened(*fact) for fact in sorted(seen - routine) if fact[0] not in BLAMELESS_KINDS
        ]
    candidates: dict[Check, Trust] = {}
    for checks, trust in ((trusted, STATED), (suspicious, SUSPICIOUS), (unrelated, UNRELATED)):
        candidates |= {check: trust for check in checks if check not in candidates}
    return candidates


def _finds(check: Check, batch: Batch, rows: Indices) -> Mask:
    return np.array([check.find(batch.facts[row]) is not None for row in rows], np.bool_)


def _distinct(requests: Floats) -> Floats:
    """Those that are unlike all before them."""
    return requests[~np.tril(requests @ requests.T > SAME_REQUEST, -1).any(axis=1)]


def _proven_belief(beliefs: Floats, wrong: Mask) -> float | None:
    """The lowest belief above which the model was nearly always right about answers left out."""
    if (~wrong).sum() < MIN_ANSWERS:
        return None
    for level in MODEL_LEVELS:
        found = wrong[beliefs > level]
        if (found.sum() + 1) / (len(found) + 2) >= PROVEN_PRECISION:
            return level
    return None
