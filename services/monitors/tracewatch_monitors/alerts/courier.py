"""Takes one message from the outbox to its destination, and records how that went."""

import logging
from datetime import datetime

from sqlalchemy import insert, select
from standardwebhooks import Webhook

from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.analytics.v1.events_pb2 import EVENT_KIND_ISSUE_SLACK_SENT, ReportedEvent
from tracewatch_common.clock import to_timestamp
from tracewatch_monitors.alerts import messages, outbox
from tracewatch_monitors.alerts.posting import Poster
from tracewatch_monitors.alerts.tables import deliveries, destinations
from tracewatch_monitors.events import report
from tracewatch_monitors.store import AnyRow, Store, Write

logger = logging.getLogger(__name__)

ISSUE_EVENTS = {*messages.ISSUE_HEADLINES, pb.ALERT_EVENT_ISSUE_DIGEST}


class Courier:
    def __init__(self, store: Store, poster: Poster) -> None:
        self._store = store
        self._poster = poster

    async def deliver_next(self, destination_id: str) -> bool:
        """Whether there was a message to attempt."""
        async with self._store.write() as write:
            claimed = await outbox.claim(write, destination_id)
            if claimed is None:
                return False
            found = await write.connection.execute(
                select(destinations).where(destinations.c.id == destination_id)
            )
        await self._attempt(claimed, found.one())
        return True

    async def deliver_test(self, project_id: str, destination_id: str) -> AnyRow | None:
        """None if the project has no such destination, or it is removed meanwhile."""
        async with self._store.write() as write:
            found = await write.connection.execute(
                outbox.destinations_of(project_id).where(destinations.c.id == destination_id)
            )
            if (destination := found.first()) is None:
                return None
            test = messages.about_test(project_id, write.now)
            claimed = await write.connection.execute(
                insert(deliveries)
                .values(outbox.new_delivery(test, destination))
                .values(claims=1, next_attempt_at=write.now + outbox.CLAIM_LIFETIME)
                .returning(deliveries)
            )
        return await self._attempt(claimed.one(), destination)

    async def _attempt(self, claimed: AnyRow, destination: AnyRow) -> AnyRow | None:
        started_at = self._store.clock()
        headers = _signature_headers(claimed, destination, started_at)
        outcome = await self._poster.post(destination.url, claimed.body, headers)
        if outcome.error:
            logger.warning("Alert %s to %s failed: %s", claimed.id, destination.id, outcome.error)

        async with self._store.write() as write:
            current = await outbox.lock(write, claimed)
            delivered_before = current and current.status == pb.DELIVERY_STATUS_DELIVERED
            if not outcome.error and not delivered_before and _is_slack_issue(claimed, destination):
                await _report_slack_sent(write, claimed, destination)
            if current is None:
                return None
            return await outbox.record_attempt(write, current, claimed.claims, outcome, started_at)


async def _report_slack_sent(write: Write, delivery: AnyRow, destination: AnyRow) -> None:
    event = ReportedEvent(
        id=delivery.id,
        project_id=destination.project_id,
        kind=EVENT_KIND_ISSUE_SLACK_SENT,
        occurred_at=to_timestamp(write.now),
    )
    await report(write, event)


def _is_slack_issue(delivery: AnyRow, destination: AnyRow) -> bool:
    return destination.kind == pb.DESTINATION_KIND_SLACK and delivery.event in ISSUE_EVENTS


def _signature_headers(delivery: AnyRow, destination: AnyRow, now: datetime) -> dict[str, str]:
    if destination.signing_secret is None:
        return {}
    signature = Webhook(destination.signing_secret).sign(delivery.id, now, delivery.body)
    return {
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signature,
    }
