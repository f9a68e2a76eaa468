"""A message's life: queued, claimed, attempted, retried, and at last pruned from the log."""

from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Select, and_, delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch_monitors.alerts.messages import Alert
from tracewatch_monitors.alerts.posting import ATTEMPT_SECONDS, Outcome
from tracewatch_monitors.alerts.tables import deliveries, destinations
from tracewatch_monitors.store import AnyRow, Write

# Nine attempts over about a day.
RETRY_SECONDS = (2, 10, 60, 5 * 60, 30 * 60, 2 * 3600, 6 * 3600, 16 * 3600)
# After this a claim's owner is taken for dead, and the message is sent again.
CLAIM_LIFETIME = timedelta(seconds=2 * ATTEMPT_SECONDS)
LOG_LIFETIME = timedelta(days=30)


def destinations_of(project_id: str) -> Select[*tuple[Any, ...]]:
    """Held against removal, which would otherwise fail a transaction that queues for one."""
    query = select(destinations).where(destinations.c.project_id == project_id)
    return query.with_for_update(read=True, key_share=True)


def new_delivery(alert: Alert, destination: AnyRow) -> dict[str, object]:
    message_id = f"msg_{uuid4().hex}"
    return {
        "id": message_id,
        "destination_id": destination.id,
        "event": alert.event,
        "monitor_id": alert.monitor_id,
        "issue_id": alert.issue_id,
        "subject": alert.issue_id or alert.monitor_id or message_id,
        "body": alert.body_for(destination.kind),
        "status": pb.DELIVERY_STATUS_PENDING,
        "claims": 0,
        "attempts": [],
        "next_attempt_at": alert.at,
        "created_at": alert.at,
    }


async def due_times(connection: AsyncConnection) -> dict[str, datetime]:
    """When each destination that has messages waiting can next be sent one."""
    due = _first_in_line(destinations.c.id).with_only_columns(deliveries.c.next_attempt_at)
    found = await connection.execute(select(destinations.c.id, due.scalar_subquery().label("due")))
    return {row.id: row.due for row in found if row.due}


async def claim(write: Write, destination_id: str) -> AnyRow | None:
    """The message that has been due longest; None if there is none, or another replica won it."""
    first = _first_in_line(destination_id).correlate(None).scalar_subquery()
    claimed = await write.connection.execute(
        update(deliveries)
        .where(deliveries.c.number == first, deliveries.c.next_attempt_at <= write.now)
        .values(claims=deliveries.c.claims + 1, next_attempt_at=write.now + CLAIM_LIFETIME)
        .returning(deliveries)
    )
    return claimed.first()


async def lock(write: Write, claimed: AnyRow) -> AnyRow | None:
    """The message as it stands now; None if its destination was removed."""
    # The destination comes first, as it does in a removal. The other order could deadlock.
    await write.connection.execute(
        select(destinations.c.id)
        .where(destinations.c.id == claimed.destination_id)
        .with_for_update(key_share=True)
    )
    # SQLite gives a removed row's number to the next one.
    is_claimed = and_(deliveries.c.number == claimed.number, deliveries.c.id == claimed.id)
    found = await write.connection.execute(select(deliveries).where(is_claimed).with_for_update())
    return found.first()


async def record_attempt(
    write: Write, current: AnyRow, claim_number: int, outcome: Outcome, started_at: datetime
) -> AnyRow:
    attempt = {
        "started_at": started_at.isoformat(),
        "duration_ms": (write.now - started_at) // timedelta(milliseconds=1),
        "response_status": outcome.response_status,
        "error": outcome.error,
    }
    await write.connection.execute(
        update(destinations)
        .where(destinations.c.id == current.destination_id)
        .values(last_error=outcome.error)
    )
    recorded = await write.connection.execute(
        update(deliveries)
        .where(deliveries.c.number == current.number)
        .values(attempts=[*current.attempts, attempt])
        .values(_next_state(current, claim_number, outcome, write.now))
        .returning(deliveries)
    )
    return recorded.one()


async def prune(write: Write) -> None:
    is_old = deliveries.c.created_at < write.now - LOG_LIFETIME
    await write.connection.execute(delete(deliveries).where(is_old))


def _first_in_line(destination_id: ColumnElement[str] | str) -> Select[Any]:
    earlier = deliveries.alias("earlier")
    # "Resolved" must not overtake a "created" that waits for its retry.
    is_held_back = exists().where(
        earlier.c.destination_id == deliveries.c.destination_id,
        earlier.c.subject == deliveries.c.subject,
        earlier.c.status == pb.DELIVERY_STATUS_PENDING,
        earlier.c.number < deliveries.c.number,
    )
    return (
        select(deliveries.c.number)
        .where(deliveries.c.destination_id == destination_id)
        .where(deliveries.c.next_attempt_at.is_not(None), ~is_held_back)
        .order_by(deliveries.c.next_attempt_at, deliveries.c.number)
        .limit(1)
    )


def _next_state(
    current: AnyRow, claim_number: int, outcome: Outcome, now: datetime
) -> dict[str, object]:
    finished = {"next_attempt_at": None, "body": None}
    if outcome.error is None:
        return {"status": pb.DELIVERY_STATUS_DELIVERED, **finished}
    if current.status != pb.DELIVERY_STATUS_PENDING or current.claims != claim_number:
        return {}
    if current.event == pb.ALERT_EVENT_TEST or len(current.attempts) >= len(RETRY_SECONDS):
        return {"status": pb.DELIVERY_STATUS_FAILED, **finished}
    wait = max(RETRY_SECONDS[len(current.attempts)], outcome.retry_after_seconds)
    return {"next_attempt_at": now + timedelta(seconds=wait)}
