"""Frees the disk of what has expired. Any replica may do it, at any time, more than once."""

import asyncio
from collections.abc import Iterable

from sqlalchemy import Delete, delete, select, tuple_

from tracewatch_analytics.settings import MICROSECONDS_A_DAY
from tracewatch_analytics.storage.bulk import CHUNK_SIZE
from tracewatch_analytics.storage.schema import DOCUMENTS, EVENT_TABLES, Table
from tracewatch_analytics.storage.space import free_space
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import feed, inbox, ledger
from tracewatch_common.clock import from_microseconds

# A machine that sleeps would overshoot one long wait for midnight.
CLOCK_CHECK_SECONDS = 600


async def keep_expiring(stores: Stores) -> None:
    day = stores.clock().date()
    await expire(stores)
    while True:
        await asyncio.sleep(CLOCK_CHECK_SECONDS)
        if stores.clock().date() != day:
            return


async def expire(stores: Stores) -> None:
    """Drops each day of arrival whose last trace has expired."""
    today = stores.now() // MICROSECONDS_A_DAY
    content_from = (today - stores.settings.content_retention_days) * MICROSECONDS_A_DAY
    events_from = (today - stores.settings.event_retention_days) * MICROSECONDS_A_DAY

    await _drop_days(stores, [DOCUMENTS], content_from)
    old_entries = select(feed.c.position).where(feed.c.received_at < content_from)
    old_entries = old_entries.order_by(feed.c.position).limit(CHUNK_SIZE)
    await _delete_all(stores, delete(feed).where(feed.c.position.in_(old_entries.correlate(None))))

    # An id is forgotten only after its events, so a repeat can never count beside the original.
    await _drop_days(stores, EVENT_TABLES, events_from)
    key = ledger.c["project_id", "trace_id"]
    old_ids = select(*key).where(ledger.c.received_at < events_from).correlate(None)
    never_loaded = old_ids.where(ledger.c.due_at.is_not(None))
    waiting_key = tuple_(*inbox.c["project_id", "trace_id"])
    await _delete_all(stores, delete(inbox).where(waiting_key.in_(never_loaded)))
    await _delete_all(stores, delete(ledger).where(tuple_(*key).in_(old_ids.limit(CHUNK_SIZE))))
    await free_space(stores)


async def _drop_days(stores: Stores, tables: Iterable[Table], kept_from: int) -> None:
    expired = await stores.clickhouse.query(
        """SELECT DISTINCT table, partition_id FROM system.parts
        WHERE database = currentDatabase() AND table IN {tables:Array(String)}
            AND active AND partition_id < {day:String}""",
        {"tables": [t.name for t in tables], "day": f"{from_microseconds(kept_from):%Y%m%d}"},
        lane="writes",
    )
    for table, day in expired:
        await stores.clickhouse.command(f"ALTER TABLE {table} DROP PARTITION ID '{day}'")


async def _delete_all(stores: Stores, some: Delete) -> None:
    """In short transactions, between which ingest goes on."""
    while True:
        async with stores.database.write() as connection:
            if (await connection.execute(some)).rowcount < CHUNK_SIZE:
                return
