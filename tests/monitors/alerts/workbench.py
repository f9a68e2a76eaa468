"""The monitors store and its courier inside the test's process, on a clock that the test moves."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from itertools import count
from uuid import uuid4

from sqlalchemy import insert, select

from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.analytics.v1.events_pb2 import ReportedEvent
from tracewatch.issues.v1.issues_pb2 import ISSUE_STATUS_OPEN, Issue
from tracewatch.learning.v1.judge_pb2 import MONITOR_KIND_TOOL
from tracewatch_common.clock import to_microseconds
from tracewatch_monitors.alerts import messages
from tracewatch_monitors.alerts.addresses import AddressGuard
from tracewatch_monitors.alerts.announcing import announce
from tracewatch_monitors.alerts.courier import Courier
from tracewatch_monitors.alerts.destinations import AlertDestinationServicer
from tracewatch_monitors.alerts.posting import Poster
from tracewatch_monitors.results.ledger import apply_changes
from tracewatch_monitors.results.standing import Change, Result, Standing
from tracewatch_monitors.tables import events, monitors

PROJECT = "project"


class MovableClock:
    def __init__(self):
        self.now = datetime(2026, 3, 4, 0, 20, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)


async def no_lookup(name):
    raise OSError("unknown name")


class Workbench:
    def __init__(self, store):
        self.store = store
        self.clock = store.clock
        guard = AddressGuard([ip_network("127.0.0.1")], no_lookup)
        self.courier = Courier(store, Poster(guard))
        self.destinations = AlertDestinationServicer(store, guard, self.courier)
        self._trace_keys = count(1)

    async def add_destination(self, receiver, kind=pb.DESTINATION_KIND_WEBHOOK, **fields):
        fields = {"project_id": PROJECT, "kind": kind, "url": receiver.url, **fields}
        request = pb.CreateAlertDestinationRequest(**fields)
        return (await self.destinations.CreateAlertDestination(request, None)).destination.id

    async def remove_destination(self, destination):
        request = pb.DeleteAlertDestinationRequest(project_id=PROJECT, destination_id=destination)
        await self.destinations.DeleteAlertDestination(request, None)

    async def announce(self, *issue_ids, event=pb.ALERT_EVENT_ISSUE_CREATED):
        async with self.store.write() as write:
            for issue_id in issue_ids:
                await announce(write, issue_alert(issue_id, write.now, event))

    async def deliver(self, destination):
        """Makes every attempt that is due, and counts them."""
        attempts = 0
        while await self.courier.deliver_next(destination):
            attempts += 1
        return attempts

    async def log(self, destination):
        """Oldest first."""
        request = pb.ListAlertDeliveriesRequest(project_id=PROJECT, destination_id=destination)
        return (await self.destinations.ListAlertDeliveries(request, None)).deliveries[::-1]

    async def rows(self, table):
        async with self.store.read() as connection:
            return (await connection.execute(select(table))).all()

    async def reported_kinds(self):
        return [ReportedEvent.FromString(row.event).kind for row in await self.rows(events)]

    async def add_monitor(self, caught_up=True):
        async with self.store.write() as write:
            added = await write.connection.execute(
                insert(monitors)
                .values(id=str(uuid4()), project_id=PROJECT, name="Refunds", agent_name="support")
                .values(kind=MONITOR_KIND_TOOL, caught_up=caught_up)
                .values(created_at=write.now, updated_at=write.now)
                .returning(monitors)
            )
        return added.one()

    async def judge(self, monitor, **counts):
        """Records results for traces that started a second ago: `judge(monitor, seen=9, fit=1)`."""
        started_at = to_microseconds(self.clock() - timedelta(seconds=1))
        standings = [Standing[name.upper()] for name in counts for _ in range(counts[name])]
        results = [
            Result(monitor.key, next(self._trace_keys), started_at, 0, standing, standing)
            for standing in standings
        ]
        async with self.store.write() as write:
            await apply_changes(write, [Change(None, result) for result in results])


def issue_alert(issue_id, now, event=pb.ALERT_EVENT_ISSUE_CREATED):
    issue = Issue(id=issue_id, project_id=PROJECT, name="Refund failed", status=ISSUE_STATUS_OPEN)
    return messages.about_issue(event, issue, now)
