import random

import pytest

from tests.learning.service.chats import AGENT
from tests.learning.service.harness import REFUND_SIGNAL, behavior
from tracewatch.learning.v1 import learning_pb2 as pb
from tracewatch_learning import tables
from tracewatch_learning.accuracy import Answer, estimate_accuracy, estimate_share

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


async def answer_truthfully(learning, monitor, verdicts, refunds):
    for fits in (True, False):
        trace_ids = [each.trace_id for each in verdicts if (each.trace_id in refunds) == fits]
        await learning.correct(monitor, trace_ids, fits)


async def test_review_offers_each_uncorrected_trace_once_with_its_evidence(learning):
    refunds, parcels, products = learning.send_mixed(each=3)
    monitor = await learning.learned()
    await learning.correct(monitor, refunds[:2] + parcels[:1], True)
    await learning.correct(monitor, refunds[:1], None)

    offered = await learning.review(monitor, 50)
    expected = [refunds[0], refunds[2], *parcels[1:], *products]
    assert sorted(each.trace_id for each in offered) == sorted(expected)
    assert all(each.evidence.quote for each in offered)
    assert len(await learning.review(monitor, 2)) == 2


@on_sqlite
@pytest.mark.parametrize("each", [0, 1])
async def test_review_copes_with_an_agent_that_has_hardly_any_traces(learning, each):
    if each:
        learning.send_mixed(each)
    assert len(await learning.review(await learning.learned(), 50)) == 3 * each


async def test_accuracy_comes_from_the_drawn_traces_alone(learning):
    refunds, parcels, _ = learning.send_mixed(each=45)
    monitor = await learning.learned()
    await learning.correct(monitor, parcels[:5], True)
    assert (await learning.status(monitor)).accuracy.answers == 0

    await answer_truthfully(learning, monitor, await learning.review(monitor, 50), refunds)
    early = (await learning.status(monitor)).accuracy
    assert (early.answers, early.verified) == (10, False)

    await answer_truthfully(learning, monitor, await learning.review(monitor, 50), refunds)
    accuracy = (await learning.status(monitor)).accuracy
    assert (accuracy.answers, accuracy.verified, accuracy.overall.value) == (20, True, 1)
    assert early.overall.low < accuracy.overall.low < 0.9


@on_sqlite
async def test_learning_an_answer_does_not_flatter_the_accuracy(learning):
    learning.send_mixed()
    monitor = await learning.learned()
    for _ in range(10):
        (verdict,) = await learning.review(monitor, 1)
        await learning.correct(monitor, [verdict.trace_id], not verdict.fits)
    await learning.recalibrate(monitor)
    accuracy = (await learning.status(monitor)).accuracy
    assert (accuracy.answers, accuracy.overall.value) == (2, 0)


def test_a_share_has_agresti_and_coulls_interval():
    share = estimate_share(8, 10)
    assert (share.value, share.low, share.high) == pytest.approx((0.8, 0.4794, 0.9541), abs=1e-4)
    assert estimate_share(0, 0) is None


@pytest.mark.parametrize(
    ("fit_share", "precision", "miss_rate"), [(0.03, 0.6, 0.01), (0.3, 0.9, 0.1), (0.5, 0.5, 0.4)]
)
def test_the_intervals_hold_the_truth_about_95_times_in_100(fit_share, precision, miss_rate):
    rng = random.Random(1)
    found, missed = fit_share * precision, (1 - fit_share) * miss_rate
    truth = {"overall": found + 1 - fit_share - missed, "recall": found / (found + missed)}
    held = dict.fromkeys(truth, 0)
    for _ in range(1000):
        answers = [
            Answer(judged, fit_share, rng.random() < (precision if judged else miss_rate))
            for judged in [True, False] * 10
        ]
        accuracy = estimate_accuracy(answers)
        for name, value in truth.items():
            held[name] += getattr(accuracy, name).low <= value <= getattr(accuracy, name).high
    assert min(held.values()) >= 930


def test_accuracy_waits_for_answers_on_both_fits_and_others():
    accuracy = estimate_accuracy([Answer(True, 0.1, True)] * 30)
    assert (accuracy.verified, accuracy.HasField("overall")) == (False, False)
    assert accuracy.precision.value == 1


async def preview(learning, words=REFUND_SIGNAL, **rest):
    return await learning.stub.PreviewJudge(
        pb.PreviewJudgeRequest(project_id=learning.project, agent_name=AGENT, words=words, **rest)
    )


@on_sqlite
async def test_a_preview_shows_fits_and_their_rate_and_stores_nothing(learning):
    refunds, parcels, _ = learning.send_mixed()
    shown = await preview(learning, limit=4)
    assert (shown.traces_sampled, shown.fit_count, len(shown.verdicts)) == (27, 9, 4)
    assert shown.rate.low < shown.rate.value == 1 / 3 < shown.rate.high
    assert {each.trace_id for each in shown.verdicts} <= set(refunds)

    taught = await preview(learning, limit=50, examples=learning.revisions(parcels, True))
    assert {each.trace_id for each in taught.verdicts} >= set(parcels)
    assert {await learning.count(table) for table in tables.metadata.tables.values()} == {0}


@on_sqlite
async def test_a_preview_without_traces_has_no_rate(learning):
    shown = await preview(learning, behavior("The agent is tactful."), limit=5)
    assert (shown.traces_sampled, shown.HasField("rate")) == (0, False)
    assert shown.can_only_suspect
