import asyncio
from datetime import UTC, datetime, time, timedelta, timezone

import pytest
from sqlalchemy import update

from tests.learning.service.chats import PARCELS, chats
from tests.learning.service.harness import behavior
from tests.support.ports import free_ports
from tests.support.waiting import eventually_async
from tracewatch.learning.v1 import learning_pb2 as pb
from tracewatch.learning.v1 import runs_pb2
from tracewatch.learning.v1.runs_pb2 import (
    RUN_STATUS_FAILED,
    RUN_STATUS_RUNNING,
    RUN_STATUS_SKIPPED,
    RUN_STATUS_SUCCEEDED,
    RUN_TRIGGER_MANUAL,
    RUN_TRIGGER_NIGHTLY,
)
from tracewatch_common.errors import Conflict, NotFound
from tracewatch_learning import lease, tables
from tracewatch_learning.nightly import next_night

on_sqlite = pytest.mark.parametrize("backend", ["sqlite"])


@pytest.fixture
def parcels(learning):
    """Traces that the monitor's words do not describe."""
    return learning.send_mixed()[1]


@pytest.fixture
async def monitor(learning, parcels):
    return await learning.learned()


async def test_a_run_teaches_the_corrections_and_succeeds_only_once_confirmed(
    learning, monitor, parcels
):
    later = learning.send(chats(PARCELS, 3))
    used = await learning.correct(monitor, parcels, True)
    await learning.until_idle()
    assert not any(await learning.fits(monitor, later))
    await learning.pull()

    started = await learning.start_run(monitor)
    (news,) = await learning.pull(wait_seconds=25, confirm=False)
    assert (news.outcome.run_id, news.outcome.started_at) == (started.id, started.started_at)
    assert dict(news.outcome.used_revisions) == used
    await learning.restart()
    learning.advance(minutes=5)
    await learning.confirm(pb.MonitorUpdate(monitor_id=monitor, sequence=news.sequence - 1))
    assert await learning.runs(monitor) == [started]
    with pytest.raises(Conflict):
        await learning.start_run(monitor)

    run = await learning.finished(monitor)
    assert learning.outcome == news.outcome
    assert (run.status, run.trigger) == (RUN_STATUS_SUCCEEDED, RUN_TRIGGER_MANUAL)
    assert run.feedback_used == 9
    assert all(await learning.fits(monitor, later))


async def test_a_run_without_new_feedback_is_skipped(learning, monitor, parcels):
    assert (await learning.recalibrate(monitor)).status == RUN_STATUS_SKIPPED
    await learning.correct(monitor, parcels[:1], True)
    await learning.correct(monitor, parcels[:1], None)
    assert (await learning.recalibrate(monitor)).status == RUN_STATUS_SKIPPED
    assert (await learning.status(monitor)).version == 1

    await learning.correct(monitor, parcels[:1], True)
    assert (await learning.recalibrate(monitor)).status == RUN_STATUS_SUCCEEDED
    assert (await learning.recalibrate(monitor)).status == RUN_STATUS_SKIPPED
    assert (await learning.status(monitor)).version == 2


async def test_changes_made_during_a_run_are_left_for_the_next(learning, gate, monitor, parcels):
    kept, replaced, undone, added = ([id_] for id_ in parcels[:4])
    at_start = await learning.correct(monitor, kept + replaced + undone, True)
    gate.close()
    await learning.start_run(monitor)
    meanwhile = await learning.correct(monitor, replaced + added, False)
    meanwhile |= await learning.correct(monitor, undone, None)
    gate.open()

    assert (await learning.finished(monitor)).feedback_used == 3
    assert dict(learning.outcome.used_revisions) == at_start
    assert (await learning.recalibrate(monitor)).feedback_used == 2
    assert dict(learning.outcome.used_revisions) == meanwhile


async def test_revisions_may_come_twice_and_out_of_order(learning, monitor, parcels):
    first, second = (learning.revisions(parcels, fits) for fits in (False, True))
    await learning.record(monitor, second + first + second)
    await learning.recalibrate(monitor)
    assert all(await learning.fits(monitor, parcels))
    await learning.record(monitor, first + second)
    assert (await learning.recalibrate(monitor)).status == RUN_STATUS_SKIPPED


async def test_an_undo_withdraws_a_learned_example_from_the_next_run(learning, monitor, parcels):
    await learning.correct(monitor, parcels, True)
    await learning.recalibrate(monitor)
    await learning.correct(monitor, parcels, None)
    run = await learning.recalibrate(monitor)
    assert (run.status, run.feedback_used) == (RUN_STATUS_SUCCEEDED, 0)
    assert not any(await learning.fits(monitor, parcels))


async def test_corrections_are_remembered_without_text_after_their_traces_have_gone(
    learning, monitor, parcels
):
    await learning.correct(monitor, parcels, True, reason="Late parcels end in refunds")
    await learning.until_idle()
    learning.erase_in_analytics(parcels)
    await learning.execute(tables.features.delete())
    await learning.recalibrate(monitor)
    assert await learning.count(tables.corrections, tables.corrections.c.reason != "") == 0

    refunds, later, _ = learning.send_mixed(each=3)
    await learning.correct(monitor, refunds[:1], True)
    assert (await learning.recalibrate(monitor)).feedback_used == 1
    assert all(await learning.fits(monitor, later))


async def test_erasing_a_trace_unlearns_it(learning, monitor, parcels):
    await learning.correct(monitor, parcels, True)
    await learning.recalibrate(monitor)
    learning.erase_in_analytics(parcels)
    await learning.stub.EraseTraces(
        pb.EraseTracesRequest(project_id=learning.project, trace_ids=parcels)
    )
    await learning.until(monitor, lambda status: status.version == 3)
    for table in (tables.examples, tables.corrections):
        assert await learning.count(table, table.c.trace_id.in_(parcels)) == 0
    assert await learning.count(tables.features, tables.features.c.data != b"") == 18
    assert not any(await learning.fits(monitor, learning.send(chats(PARCELS, 3))))


@on_sqlite
async def test_starting_examples_are_learned_at_once_and_consumed_by_a_run(learning, parcels):
    monitor = await learning.learned(examples=learning.revisions(parcels, True))
    assert all(await learning.fits(monitor, parcels))
    assert (await learning.recalibrate(monitor)).feedback_used == 9


@on_sqlite
async def test_relearning_leaves_new_corrections_to_a_run(learning, monitor, parcels):
    await learning.correct(monitor, parcels, True)
    _, later, _ = groups = learning.send_mixed()
    judged = await learning.judge([monitor], [id_ for group in groups for id_ in group])
    assert judged.monitors[0].judge_version == 2
    assert not any(await learning.fits(monitor, later))


async def test_a_failed_run_changes_nothing(learning, gate, monitor, parcels):
    await learning.correct(monitor, parcels, True)
    gate.error = MemoryError()
    run = await learning.recalibrate(monitor)
    assert (run.status, run.feedback_used, learning.outcome) == (RUN_STATUS_FAILED, 0, None)
    assert "MemoryError" in run.error
    status = await learning.status(monitor)
    assert (status.version, status.HasField("error")) == (1, False)

    gate.error = None
    assert (await learning.recalibrate(monitor)).feedback_used == 9


async def test_a_run_asked_for_during_first_learning_waits_its_turn(learning, gate, parcels):
    gate.close()
    monitor = await learning.register()
    await gate.reached()
    await learning.correct(monitor, parcels, True)
    assert (await learning.start_run(monitor)).status == RUN_STATUS_RUNNING
    gate.open()
    assert (await learning.finished(monitor)).status == RUN_STATUS_SUCCEEDED
    assert (await learning.status(monitor)).version == 2


async def test_a_worker_taken_for_dead_fails_its_run_and_cannot_publish(
    learning, gate, monitor, parcels, monkeypatch
):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 3600)
    await learning.correct(monitor, parcels, True)
    gate.close()
    await learning.start_run(monitor)
    await gate.reached()
    learning.advance(seconds=59)
    assert (await learning.finished(monitor)).status == RUN_STATUS_FAILED

    await learning.start_run(monitor)
    gate.open()
    assert (await learning.finished(monitor)).feedback_used == 9
    await learning.until_idle()
    assert (await learning.status(monitor)).version == 2


@on_sqlite
async def test_a_slow_worker_keeps_its_lease(learning, gate, monitor, parcels, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.01)
    await learning.correct(monitor, parcels, True)
    gate.close()
    await learning.start_run(monitor)
    await gate.reached()
    for _ in range(4):
        learning.advance(seconds=10)
        renewed = tables.monitors.c.leased_until == learning.clock() + lease.LEASE_TIME
        await eventually_async(lambda renewed=renewed: learning.count(tables.monitors, renewed))
    gate.open()
    assert (await learning.finished(monitor)).status == RUN_STATUS_SUCCEEDED


async def test_a_run_outlasts_an_orderly_restart(learning, gate, monitor, parcels):
    await learning.correct(monitor, parcels, True)
    gate.close()
    started = await learning.start_run(monitor)
    await gate.reached()
    await learning.restart()
    gate.open()
    run = await learning.finished(monitor)
    assert (run.id, run.status) == (started.id, RUN_STATUS_SUCCEEDED)


async def test_each_night_has_one_run_however_many_replicas_there_are(learning, monitor, parcels):
    await learning.start_replica(free_ports(3))
    await learning.correct(monitor, parcels, True)

    async def has_runs(count):
        return len(await learning.runs(monitor)) >= count

    for night, days in enumerate([1, 1, 5], start=1):
        learning.advance(days=days)
        await eventually_async(lambda night=night: has_runs(night))
        await learning.finished(monitor)
    await learning.until_idle()
    runs = await learning.runs(monitor)
    assert [run.status for run in runs] == [*[RUN_STATUS_SKIPPED] * 2, RUN_STATUS_SUCCEEDED]
    assert {run.trigger for run in runs} == {RUN_TRIGGER_NIGHTLY}


@on_sqlite
async def test_the_nightly_run_follows_a_manual_one_in_progress(learning, gate, monitor, parcels):
    await learning.correct(monitor, parcels, True)
    gate.close()
    await learning.start_run(monitor)
    await learning.execute(update(tables.monitors).values(nightly_at=learning.clock()))
    await gate.reached()
    gate.open()

    async def both_ended():
        return (await learning.finished(monitor)).trigger == RUN_TRIGGER_NIGHTLY

    await eventually_async(both_ended)
    statuses = [run.status for run in await learning.runs(monitor)]
    assert statuses == [RUN_STATUS_SKIPPED, RUN_STATUS_SUCCEEDED]


@pytest.mark.parametrize(
    ("now", "at", "expected"),
    [
        ("2026-03-01T02:59", time(3), "2026-03-01T03:00"),
        ("2026-03-01T03:00", time(3), "2026-03-02T03:00"),
        ("2026-03-01T17:00", time(1, tzinfo=timezone(timedelta(hours=9))), "2026-03-02T16:00"),
    ],
)
def test_the_next_night(now, at, expected):
    now, expected = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (now, expected))
    assert next_night(now, at) == expected


async def test_simultaneous_calls_start_one_run(learning, gate, monitor, parcels):
    await learning.correct(monitor, parcels, True)
    calls = [learning.start_run(monitor) for _ in range(20)]
    answers = await asyncio.gather(*calls, return_exceptions=True)
    assert sorted(type(answer).__name__ for answer in answers) == ["Conflict"] * 19 + ["Run"]


@on_sqlite
async def test_runs_are_paged_newest_first_and_belong_to_their_monitor(learning, monitor):
    made = [(await learning.recalibrate(monitor)).id for _ in range(3)]
    where = {"project_id": learning.project, "monitor_id": monitor}
    first = await learning.run_stub.ListRuns(runs_pb2.ListRunsRequest(**where, limit=2))
    last = await learning.run_stub.ListRuns(
        runs_pb2.ListRunsRequest(**where, cursor=first.next_cursor)
    )
    assert [run.id for run in [*first.runs, *last.runs]] == made[::-1]
    assert not last.HasField("next_cursor")

    where["monitor_id"] = await learning.register()
    with pytest.raises(NotFound, match="Run not found"):
        await learning.run_stub.GetRun(runs_pb2.GetRunRequest(**where, run_id=made[0]))


@on_sqlite
async def test_a_run_suggests_phrasings_from_reasons_but_never_the_private_words(learning):
    refunds, parcels, products = learning.send_mixed()
    private = "The user asks for a refund. The agent checks the zebrafish ledger first."
    monitor = await learning.learned(behavior(private))
    await learning.correct(monitor, parcels[:2], True, reason="a lost parcel is a refund too.")
    await learning.correct(monitor, products[:1], False, reason="Only one reason")
    copied = "It never checks the Zebrafish ledger!"
    await learning.correct(monitor, refunds[:5], True, occurrence=True, reason=copied)
    await learning.correct(monitor, refunds[5:7], True, occurrence=True, reason="Paid out twice")
    await learning.recalibrate(monitor)
    assert learning.outcome.trace_phrasing == "A lost parcel is a refund too"
    assert learning.outcome.issue_phrasing == "Paid out twice"

    await learning.correct(monitor, products[:2], False, reason="product questions")
    await learning.recalibrate(monitor)
    assert learning.outcome.trace_phrasing == "Refunds (not: product questions)"
    assert not learning.outcome.HasField("issue_phrasing")
