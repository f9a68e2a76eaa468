"""Events reach analytics through an outbox: saved with their cause, sent until they are taken."""

from sqlalchemy import delete, insert, select

from tracewatch.analytics.v1.events_pb2 import RecordEventsRequest, ReportedEvent
from tracewatch_common.access.callers import current_caller
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.store import Store, Write
from tracewatch_monitors.tables import events

EVENTS_PER_CALL = 500
# Only events left by a replica that died are found by looking.
LOOK_EVERY_SECONDS = 30


async def report(write: Write, event: ReportedEvent) -> None:
    """Credits the event to the current caller, or to the system when there is none."""
    caller = current_caller.get(None)
    event.api_key_id = caller.api_key_id if caller else ""
    event.actor = "api_key" if event.api_key_id else "system"
    event.surface = caller.surface if caller else "system"
    await write.connection.execute(insert(events).values(event=event.SerializeToString()))
    write.leaves_work_in(events)


async def send_events(store: Store, peers: Peers) -> None:
    async with store.read() as connection:
        oldest = select(events).order_by(events.c.key).limit(EVENTS_PER_CALL)
        rows = (await connection.execute(oldest)).all()
    if not rows:
        await store.wakeups[events].wait(LOOK_EVERY_SECONDS)
        return
    batch = [ReportedEvent.FromString(row.event) for row in rows]
    await peers.events.RecordEvents(RecordEventsRequest(events=batch))
    async with store.write() as write:
        sent = events.c.key.in_([row.key for row in rows])
        await write.connection.execute(delete(events).where(sent))
