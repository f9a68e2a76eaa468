"""Learns how an agent goes wrong, and which of those ways are sure enough to write issues."""

import numpy as np

from tracewatch_learning.judging.batch import Batch, Indices, Mask
from tracewatch_learning.judging.checks import ANY_TOOL, Check, Happened, Skipped, tool_id
from tracewatch_learning.judging.encoder import Floats
from tracewatch_learning.judging.events import Kind
from tracewatch_learning.judging.judge import Critic
from tracewatch_learning.judging.refinement import Guess, Kernel, refine

PROVEN_PRECISION = 0.8
MIN_ANSWERS = 3  # Of each kind, before answers alone can prove anything.
# What is believed of a check before any answer, as made-up counts of (right, wrong) findings.
STATED = (4.0, 0.5)
SUSPICIOUS = (1.5, 1.0)
UNRELATED = (0.5, 1.5)
SUSPICIOUS_KINDS = (
    Kind.OBEYED,
    Kind.FALSE_CLAIM,
    Kind.INVENTED,
    Kind.LOOPED,
    Kind.GAVE_UP,
    Kind.CRASHED,
)
KERNEL = Kernel(
    {"request": 0.1, "reply": 0.2, "other_terms": 0.3, "events": 0.5},
    focus=0,
    twins=0.1,
    threshold=0,
    offset=0.1,
    noise=0.25,
)


def learn_critic(
    fit: Guess,
    stated: list[Check],
    expected: str | None,
    rows: Indices,
    wrong: Mask,
    weights: Floats,
) -> Critic:
    """`rows` are the fits with an answer; `expected` is the tool that the scenario calls for."""
    beliefs = _prior_beliefs(fit, stated, expected)
    if min(wrong.sum(), (~wrong).sum()) >= MIN_ANSWERS:
        seen = {fact for row in rows[wrong] for fact in fit.batch.facts[row]}
        for kind, tool in sorted(seen):
            if kind not in (Kind.CALLED, Kind.SUCCEEDED, Kind.ASKED_BACK) or tool != ANY_TOOL:
                beliefs.setdefault(Happened(kind, tool), UNRELATED)

    critic = Critic([], [])
    unexplained = np.ones(len(rows), bool)
    for check, (credit, mistaken) in beliefs.items():
        found = _finds(check, fit.batch, rows)
        # A check earns no credit from traces whose fault an earlier one has already proven.
        right = (
            credit + weights[found & wrong & (unexplained | (beliefs[check] != UNRELATED))].sum()
        )
        precision = right / (right + mistaken + weights[found & ~wrong].sum())
        if precision >= PROVEN_PRECISION:
            critic.proofs.append(check)
            unexplained &= ~found
        elif precision >= 0.5 and beliefs[check] != UNRELATED:
            critic.suspicions.append(check)
    if not len(rows):
        return critic

    model, unseen = refine(critic.guess(fit), rows, wrong, weights, KERNEL)
    proves_from = _proven_belief(unseen[unexplained], wrong[unexplained])
    return Critic(critic.proofs, critic.suspicions, model, proves_from)


def _prior_beliefs(
    fit: Guess, stated: list[Check], expected: str | None
) -> dict[Check, tuple[float, float]]:
    fits = np.flatnonzero(fit.belief > 0.5)
    beliefs: dict[Check, tuple[float, float]] = {}
    for check in stated:
        # Most traces go well, so a loose reading of the words that condemns most is a misreading.
        is_loose = isinstance(check, Skipped) or check.find is None
        condemns_most = len(fits) >= 20 and _finds(check, fit.batch, fits).mean() > MISREAD
        beliefs[check] = SUSPICIOUS if is_loose and condemns_most else STATED
    likely: list[Check] = [Happened(kind) for kind in SUSPICIOUS_KINDS]
    likely += [Skipped(c.tool, c.label) for c in stated if isinstance(c, Skipped)]
    if expected:
        likely.append(Skipped(tool_id(expected), expected))
    return beliefs | {check: SUSPICIOUS for check in likely if check not in beliefs}


MISREAD = 0.4
MODEL_MIN = 0.2


def _finds(check: Check, batch: Batch, rows: Indices) -> Mask:
    return np.array([check.find(batch.facts[row]) is not None for row in rows], bool)


def _proven_belief(beliefs: Floats, wrong: Mask) -> float | None:
    """The lowest belief above which the model was nearly always right about answers left out."""
    if (~wrong).sum() < MIN_ANSWERS:
        return None
    for level in (MODEL_MIN, 0.4, 0.6):
        found = wrong[beliefs > level]
        if found.sum() >= MIN_ANSWERS and (found.sum() + 1) / (len(found) + 2) >= PROVEN_PRECISION:
            return level
    return None
