import asyncio

import pytest

from tests.monitors.alerts.workbench import PROJECT
from tracewatch.alerts.v1 import destinations_pb2
from tracewatch.alerts.v1 import rate_alerts_pb2 as pb
from tracewatch_monitors.alerts.rate_alerts import RateAlertServicer
from tracewatch_monitors.alerts.rates import ALERTS, check

TRIGGERED, RECOVERED = "rate.triggered", "rate.recovered"


class Watched:
    """A monitor with a rate alert and a webhook."""

    def __init__(self, bench, receiver, monitor, destination):
        self.bench, self.receiver = bench, receiver
        self.monitor, self.destination = monitor, destination

    async def set(self, **rule):
        rule = {"threshold": 0.25, "min_traces": 4, "window_minutes": 30, **rule}
        request = pb.SetRateAlertRequest(project_id=PROJECT, monitor_id=self.monitor.id, **rule)
        return (await RateAlertServicer(self.bench.store).SetRateAlert(request, None)).rate_alert

    async def read(self):
        async with self.bench.store.read() as connection:
            return (await connection.execute(ALERTS)).one()

    async def after(self, minutes=0, **counts):
        """The events that are sent when time passes and then these traces are judged."""
        self.bench.clock.advance(minutes=minutes)
        await self.bench.judge(self.monitor, **counts)
        await check(self.bench.store, await self.read())
        self.receiver.received.clear()
        await self.bench.deliver(self.destination)
        return self.receiver.events


@pytest.fixture
async def watched(bench, receiver):
    chosen = [
        destinations_pb2.ALERT_EVENT_RATE_TRIGGERED,
        destinations_pb2.ALERT_EVENT_RATE_RECOVERED,
    ]
    destination = await bench.add_destination(receiver, events=chosen)
    return Watched(bench, receiver, await bench.add_monitor(), destination)


async def test_it_triggers_once_past_the_threshold_and_recovers_once(watched, receiver):
    await watched.set()
    assert await watched.after(seen=3, fit=1) == []
    assert await watched.after(fit=1) == [TRIGGERED]
    assert receiver.received[0].json == {
        "event": TRIGGERED,
        "timestamp": "2026-03-04T00:20:00Z",
        "projectId": PROJECT,
        "monitor": {"id": watched.monitor.id, "name": "Refunds", "agent_name": "support"},
        "rate_alert": {
            "rate": 0.4,
            "traces_seen": 5,
            "threshold": 0.25,
            "direction": "above",
            "rate_of": "fits",
            "window_minutes": 30,
        },
    }
    assert await watched.after(minutes=120, seen=1, fit=3) == []
    assert await watched.after(seen=8) == [RECOVERED]
    assert await watched.after(seen=8) == []


async def test_too_few_traces_neither_trigger_nor_recover(watched):
    await watched.set()
    assert await watched.after(fit=3) == []
    assert await watched.after(fit=1) == [TRIGGERED]
    assert await watched.after(minutes=31, seen=3) == []
    assert await watched.after(seen=1) == [RECOVERED]


async def test_the_window_slides_across_midnight(watched):
    watched.bench.clock.advance(minutes=-40)
    await watched.set()
    assert await watched.after(seen=50) == []
    assert await watched.after(minutes=25, fit=4) == []
    assert await watched.after(minutes=4) == []
    assert await watched.after(minutes=1) == [TRIGGERED]


async def test_a_relapse_waits_for_the_cool_down(watched):
    await watched.set(cooldown_minutes=10)
    assert await watched.after(fit=4) == [TRIGGERED]
    assert await watched.after(minutes=5, seen=12) == [RECOVERED]
    assert await watched.after(minutes=4, fit=10) == []
    assert await watched.after(minutes=1) == [TRIGGERED]


async def test_it_can_watch_for_a_fall(watched):
    await watched.set(direction=pb.DIRECTION_BELOW)
    assert await watched.after(seen=3, fit=1) == []
    assert await watched.after(seen=1) == [TRIGGERED]
    assert await watched.after(fit=1) == [RECOVERED]


async def test_it_can_count_only_occurrences(watched):
    await watched.set(rate_of=pb.RATE_OF_OCCURRENCES)
    assert await watched.after(fit=2, suspected=1, occurrence=1) == []
    assert await watched.after(occurrence=1) == [TRIGGERED]


async def test_setting_it_checks_it_and_setting_it_again_repeats_nothing(watched):
    await watched.bench.judge(watched.monitor, fit=4)
    assert (await watched.set()).firing
    assert (await watched.set(threshold=0.5)).firing
    assert await watched.after() == [TRIGGERED]


async def test_replicas_that_read_the_same_state_send_one_notice(watched):
    await watched.set()
    await watched.bench.judge(watched.monitor, fit=4)
    alert = await watched.read()
    await asyncio.gather(*(check(watched.bench.store, alert) for _ in range(5)))
    assert await watched.after() == [TRIGGERED]


async def test_a_monitor_that_is_still_judging_retained_traces_stays_quiet(watched):
    watched.monitor = await watched.bench.add_monitor(caught_up=False)
    await watched.set()
    assert await watched.after(fit=9) == []
