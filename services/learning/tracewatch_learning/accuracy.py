"""Estimates how often a monitor is right, from the traces drawn at random for review.

Fits are often rare, so they and the other traces are drawn separately, and each group is weighted
by its share of the traffic.
"""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import fmean
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.judge_pb2 import Accuracy, Estimate
from tracewatch_learning.corrections import IS_ACTIVE
from tracewatch_learning.tables import corrections, draws

Z_95 = 1.96
ANSWERS_TO_VERIFY = 20
# Older answers speak of judges that have long been replaced.
NEWEST_ANSWERS = 200


class Answer(NamedTuple):
    judged_fit: bool
    fit_share: float
    truly_fits: bool


async def read_accuracy(connection: AsyncConnection, monitor_id: str) -> Accuracy:
    answered = await connection.execute(
        select(draws.c.judged_fit, draws.c.fit_share, corrections.c.fits)
        .join(corrections, corrections.c.trace_id == draws.c.trace_id)
        .where(draws.c.monitor_id == monitor_id, corrections.c.monitor_id == monitor_id, IS_ACTIVE)
        .order_by(draws.c.judge_version.desc(), draws.c.trace_id)
        .limit(NEWEST_ANSWERS)
    )
    return estimate_accuracy([Answer(*row) for row in answered])


def estimate_accuracy(answers: Sequence[Answer]) -> Accuracy:
    if not answers:
        return Accuracy()
    on_fits = [answer.truly_fits for answer in answers if answer.judged_fit]
    on_others = [not answer.truly_fits for answer in answers if not answer.judged_fit]
    precision = estimate_share(sum(on_fits), len(on_fits))
    fit_share = fmean(answer.fit_share for answer in answers)
    if (fit_share > 0 and not on_fits) or (fit_share < 1 and not on_others):
        return Accuracy(answers=len(answers), precision=precision)
    fits = precision or Estimate()
    others = estimate_share(sum(on_others), len(on_others)) or Estimate()
    return Accuracy(
        verified=len(answers) >= ANSWERS_TO_VERIFY,
        answers=len(answers),
        overall=_weighted_sum(fits, others, fit_share),
        precision=precision,
        recall=_recall(fits, others, fit_share),
    )


def estimate_share(hits: int, total: int) -> Estimate | None:
    """With Agresti and Coull's interval, which holds for few answers and shares near 0 or 1."""
    if total == 0:
        return None
    padded_total = total + Z_95**2
    centre = (hits + Z_95**2 / 2) / padded_total
    spread = Z_95 * sqrt(centre * (1 - centre) / padded_total)
    return Estimate(value=hits / total, low=max(centre - spread, 0), high=min(centre + spread, 1))


def _weighted_sum(fits: Estimate, others: Estimate, fit_share: float) -> Estimate:
    """The two groups' errors are independent, so they add as squares."""
    groups = [(fit_share, fits), (1 - fit_share, others)]
    value = sum(weight * group.value for weight, group in groups)
    below = hypot(*(weight * (group.value - group.low) for weight, group in groups))
    above = hypot(*(weight * (group.high - group.value) for weight, group in groups))
    return Estimate(value=value, low=max(value - below, 0), high=min(value + above, 1))


def _recall(fits: Estimate, others: Estimate, fit_share: float) -> Estimate | None:
    """None while no trace is known to fit."""

    def recall(right_on_fits: float, right_on_others: float) -> float:
        found, missed = fit_share * right_on_fits, (1 - fit_share) * (1 - right_on_others)
        return found / (found + missed) if found else 0

    if fit_share * fits.value == 0 and (1 - fit_share) * (1 - others.value) == 0:
        return None
    return Estimate(
        value=recall(fits.value, others.value),
        low=recall(fits.low, others.low),
        high=recall(fits.high, others.high),
    )
