import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest

from tests.monitors.alerts.receiver import Receiver, answer, hang
from tests.monitors.alerts.workbench import Workbench, issue_alert
from tests.support.waiting import eventually_async
from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.analytics.v1.events_pb2 import EVENT_KIND_ISSUE_SLACK_SENT
from tracewatch_common.clock import from_timestamp
from tracewatch_monitors.alerts import dispatching as dispatcher
from tracewatch_monitors.alerts import outbox
from tracewatch_monitors.alerts.announcing import announce
from tracewatch_monitors.alerts.dispatching import dispatching
from tracewatch_monitors.alerts.tables import deliveries
from tracewatch_monitors.store import open_store

SLACK = pb.DESTINATION_KIND_SLACK
RESOLVED = pb.ALERT_EVENT_ISSUE_RESOLVED


async def arrival(receiver, count):
    async def has_arrived():
        return len(receiver.received) >= count

    await eventually_async(has_arrived, seconds=9)


def message_ids(receiver):
    return [request.headers["webhook-id"] for request in receiver.received]


async def test_a_destination_gets_only_its_projects_chosen_events(bench, receiver):
    choosy = await bench.add_destination(receiver, events=[RESOLVED])
    foreign = await bench.add_destination(receiver, project_id="another")
    await bench.announce("a")
    await bench.announce("a", event=RESOLVED)

    assert (await bench.deliver(choosy), await bench.deliver(foreign)) == (1, 0)
    assert receiver.events == ["issue.resolved"]


async def test_a_change_that_rolls_back_sends_nothing(bench, receiver):
    destination = await bench.add_destination(receiver)
    with suppress(ZeroDivisionError):
        async with bench.store.write() as write:
            await announce(write, issue_alert("a", write.now))
            raise ZeroDivisionError
    assert await bench.deliver(destination) == 0


async def test_a_message_is_retried_with_growing_waits_and_then_given_up(bench, receiver):
    receiver.answers = [answer(500)] * 20
    destination = await bench.add_destination(receiver)
    await bench.announce("a")

    waits = []
    while await bench.deliver(destination):
        (delivery,) = await bench.log(destination)
        if delivery.HasField("next_attempt_at"):
            due = from_timestamp(delivery.next_attempt_at)
            waits.append((due - bench.clock.now).total_seconds())
            bench.clock.now = due - timedelta(milliseconds=1)
            assert await bench.deliver(destination) == 0
            bench.clock.now = due

    assert waits == [2, 10, 60, 300, 1800, 7200, 21600, 57600]
    assert delivery.status == pb.DELIVERY_STATUS_FAILED
    assert [attempt.response_status for attempt in delivery.attempts] == [500] * 9
    assert message_ids(receiver) == [delivery.id] * 9
    assert len({request.body for request in receiver.received}) == 1
    assert len({request.headers["webhook-timestamp"] for request in receiver.received}) == 9


async def test_retry_after_postpones_the_next_attempt(bench, receiver):
    receiver.answers = [answer(429, retry_after="30")]
    destination = await bench.add_destination(receiver)
    await bench.announce("a")
    await bench.deliver(destination)

    bench.clock.advance(seconds=29)
    assert await bench.deliver(destination) == 0
    bench.clock.advance(seconds=1)
    assert await bench.deliver(destination) == 1


async def test_a_failed_message_holds_back_only_those_about_its_issue(bench, receiver):
    receiver.answers = [answer(500)]
    destination = await bench.add_destination(receiver)
    await bench.announce("a", "b")
    await bench.announce("a", "b", event=RESOLVED)
    await bench.deliver(destination)
    bench.clock.advance(seconds=2)
    await bench.deliver(destination)

    assert [(each.json["issue"]["id"], each.json["event"]) for each in receiver.received] == [
        ("a", "issue.created"),
        ("b", "issue.created"),
        ("b", "issue.resolved"),
        ("a", "issue.created"),
        ("a", "issue.resolved"),
    ]


async def test_slack_sent_is_reported_only_for_a_delivered_slack_issue_message(bench, receiver):
    receiver.answers = [answer(500)]
    slack = await bench.add_destination(receiver, SLACK)
    webhook = await bench.add_destination(receiver)
    await bench.announce("a")
    await bench.deliver(slack)
    await bench.deliver(webhook)
    await bench.courier.deliver_test("project", slack)
    assert (len(receiver.received), await bench.reported_kinds()) == (3, [])

    bench.clock.advance(seconds=2)
    await bench.deliver(slack)
    assert await bench.reported_kinds() == [EVENT_KIND_ISSUE_SLACK_SENT]


@pytest.mark.parametrize("late_status", [200, 500])
async def test_a_stalled_replicas_message_is_taken_over_and_counted_once(
    bench, receiver, late_status
):
    receiver.answers = [lambda handler: (receiver.released.wait(), answer(late_status)(handler))]
    slack = await bench.add_destination(receiver, SLACK)
    await bench.announce("a")
    stalled = asyncio.create_task(bench.deliver(slack))
    await arrival(receiver, 1)
    assert await bench.deliver(slack) == 0

    bench.clock.now += outbox.CLAIM_LIFETIME
    assert await bench.deliver(slack) == 1
    receiver.released.set()
    await stalled

    (delivery,) = await bench.log(slack)
    assert (delivery.status, len(delivery.attempts)) == (pb.DELIVERY_STATUS_DELIVERED, 2)
    assert not delivery.HasField("next_attempt_at")
    assert await bench.reported_kinds() == [EVENT_KIND_ISSUE_SLACK_SENT]


async def test_removing_a_destination_stops_its_messages_even_mid_attempt(bench, receiver):
    receiver.answers = [hang]
    destination = await bench.add_destination(receiver)
    await bench.announce("a", "b")
    sending = asyncio.create_task(bench.deliver(destination))
    await arrival(receiver, 1)
    await bench.remove_destination(destination)
    replacement = await bench.add_destination(receiver)
    await bench.announce("c")
    receiver.released.set()

    assert await sending == 1
    assert [row.issue_id for row in await bench.rows(deliveries)] == ["c"]
    assert await bench.deliver(replacement) == 1


async def test_replicas_share_the_messages_without_repeating_one(bench, settings, receiver):
    destination = await bench.add_destination(receiver)
    await bench.announce(*map(str, range(30)))
    async with open_store(settings, bench.clock) as second_store:
        replicas = [bench, Workbench(second_store)] * 2
        while sum(await asyncio.gather(*(replica.deliver(destination) for replica in replicas))):
            pass
    assert len(message_ids(receiver)) == len(set(message_ids(receiver))) == 30


async def test_a_slow_destination_delays_no_other(bench, receiver):
    with Receiver(hang) as slow:
        await bench.add_destination(slow)
        await bench.add_destination(receiver)
        async with dispatching(bench.store, bench.courier):
            await bench.announce("a", "b")
            await arrival(slow, 1)
            await bench.announce("c")
            await arrival(receiver, 3)
            assert len(slow.received) == 1
            slow.released.set()
            await arrival(slow, 3)


async def test_a_message_cut_short_by_a_stop_is_sent_after_the_next_start(
    bench, receiver, monkeypatch
):
    monkeypatch.setattr(dispatcher, "STOP_GRACE_SECONDS", 0)
    receiver.answers = [hang]
    await bench.add_destination(receiver)
    await bench.announce("a")
    async with dispatching(bench.store, bench.courier):
        await arrival(receiver, 1)
    monkeypatch.undo()

    bench.clock.now += outbox.CLAIM_LIFETIME
    async with dispatching(bench.store, bench.courier):
        await arrival(receiver, 2)
    (row,) = await bench.rows(deliveries)
    assert message_ids(receiver) == [row.id] * 2
    assert row.status == pb.DELIVERY_STATUS_DELIVERED


async def test_the_log_keeps_no_body_and_nothing_older_than_30_days(bench, receiver):
    destination = await bench.add_destination(receiver)
    await bench.announce("old")
    bench.clock.advance(days=1)
    await bench.announce("recent")
    await bench.deliver(destination)
    bench.clock.advance(days=30)

    async def is_pruned():
        return len(await bench.log(destination)) == 1

    async with dispatching(bench.store, bench.courier):
        await eventually_async(is_pruned, seconds=9)
    assert [(row.issue_id, row.body) for row in await bench.rows(deliveries)] == [("recent", None)]
