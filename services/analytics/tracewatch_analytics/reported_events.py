"""Events that monitors reports: each is stored for queries, and tallied for good."""

from datetime import datetime

import msgspec
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.analytics.v1 import events_pb2 as pb
from tracewatch.analytics.v1.events_pb2_grpc import EventServiceServicer
from tracewatch_analytics.query.buckets import DAY
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_analytics.storage.schema import ISSUE_EVENTS
from tracewatch_analytics.storage.tables import reported_events
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database, upsert
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context
from tracewatch_common.protos import enum_words

EVENT_NAMES = enum_words(pb.EventKind.DESCRIPTOR)


class EventRow(msgspec.Struct, array_like=True):
    project_id: str
    event: str
    event_id: str
    timestamp: int
    received_at: int
    actor: str
    surface: str
    user_id: str
    api_key_id: str
    resolution_days: float | None


class EventServicer(EventServiceServicer):
    def __init__(self, database: Database, clickhouse: ClickHouse, clock: Clock) -> None:
        self._database = database
        self._clickhouse = clickhouse
        self._clock = clock

    async def RecordEvents(
        self, request: pb.RecordEventsRequest, context: Context
    ) -> pb.RecordEventsResponse:
        """Both stores absorb repeats, so a call that dies between them is mended by its retry."""
        rows = [_to_row(event, self._clock()) for event in request.events]
        if rows:
            await self._clickhouse.insert(ISSUE_EVENTS.name, rows)
            async with self._database.write() as connection:
                await connection.execute(
                    upsert(connection, reported_events).on_conflict_do_nothing(),
                    [
                        {"project_id": row.project_id, "event_id": row.event_id, "event": row.event}
                        for row in rows
                    ],
                )
        return pb.RecordEventsResponse()


async def count_lifetime_events(connection: AsyncConnection, project_id: str) -> dict[str, int]:
    counts = await connection.execute(
        select(reported_events.c.event, func.count())
        .where(reported_events.c.project_id == project_id)
        .group_by(reported_events.c.event)
    )
    return dict(counts.all())


def _to_row(event: pb.ReportedEvent, now: datetime) -> EventRow:
    if not (
        event.id
        and event.project_id
        and event.kind in EVENT_NAMES
        and event.occurred_at.seconds > 0
    ):
        raise InvalidInput("An event requires an id, a project_id, a kind and occurred_at")
    days = None
    if event.HasField("issue_created_at"):
        days = (
            (event.occurred_at.ToMicroseconds() - event.issue_created_at.ToMicroseconds())
            / 1e6
            / DAY
        )
    return EventRow(
        project_id=event.project_id,
        event=EVENT_NAMES[event.kind],
        event_id=event.id,
        timestamp=event.occurred_at.seconds,
        received_at=int(now.timestamp()),
        actor=event.actor,
        surface=event.surface,
        user_id=event.user_id,
        api_key_id=event.api_key_id,
        resolution_days=days,
    )
