"""Removes the features of traces whose retention is over."""

import asyncio
from datetime import datetime

from sqlalchemy import delete, select, tuple_

from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_learning.tables import features

SWEEP_SECONDS = 60
# Small enough that judging never waits long for SQLite's one writer.
BATCH_SIZE = 2_000


async def remove_expired_features(database: Database, now: datetime) -> None:
    key = (features.c.agent_key, features.c.trace_id)
    expired = select(*key).where(features.c.expires_at <= now).limit(BATCH_SIZE)
    removed = BATCH_SIZE
    while removed == BATCH_SIZE:
        async with database.write() as connection:
            result = await connection.execute(delete(features).where(tuple_(*key).in_(expired)))
        removed = result.rowcount


async def sweep_features(database: Database, clock: Clock) -> None:
    await remove_expired_features(database, clock())
    await asyncio.sleep(SWEEP_SECONDS)
