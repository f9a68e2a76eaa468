"""What a trace counts as, given the judge's verdict and any correction."""

from enum import IntEnum
from typing import NamedTuple

from tracewatch.learning.v1.judge_pb2 import Verdict

SCORE_STEPS = 10_000


class Standing(IntEnum):
    """Stored by number. From FIT up, a trace fits."""

    UNSEEN = 0
    SEEN = 1
    FIT = 2
    SUSPECTED = 3
    OCCURRENCE = 4


class Answer(NamedTuple):
    """What a correction says."""

    fits: bool
    occurrence: bool | None


class Result(NamedTuple):
    """One trace, as one monitor sees it."""

    monitor_key: int
    trace_key: int
    started_at: int
    deployment_key: int
    standing: int
    # The monitor's own judgment, which an undo restores.
    judged: int = Standing.UNSEEN
    unreadable: bool = False
    # In SCORE_STEPS.
    score: int | None = None
    judge_version: int | None = None
    # Kept while a correction says it is no occurrence, so that an undo finds the same issue.
    issue_key: int | None = None


class Change(NamedTuple):
    """None is no result: before the first one, or after an erasure."""

    before: Result | None
    after: Result | None


def judged_standing(verdict: Verdict) -> Standing:
    if not verdict.fits:
        return Standing.SEEN
    if verdict.occurrence:
        return Standing.OCCURRENCE
    return Standing.SUSPECTED if verdict.suspected else Standing.FIT


def corrected_standing(judged: int, answer: Answer | None) -> int:
    if answer is None:
        return judged
    if not answer.fits:
        return min(judged, Standing.SEEN)
    if answer.occurrence is None:
        return max(judged, Standing.FIT)
    return Standing.OCCURRENCE if answer.occurrence else Standing.FIT
