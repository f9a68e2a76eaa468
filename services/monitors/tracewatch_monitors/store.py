"""The service's database, with a way to wake whoever waits for rows in a table."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Row, Table
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_common.background import Wakeup
from tracewatch_common.bulk import Bulk
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database, notify_on_commit, open_database, upsert
from tracewatch_common.settings import Settings
from tracewatch_monitors.tables import metadata

AnyRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class Write:
    """One write transaction."""

    connection: AsyncConnection
    now: datetime

    def leaves_work_in(self, table: Table) -> None:
        """Wakes the loop that works through the table, once this write has committed."""
        notify_on_commit(self.connection, table.name)


class Store:
    def __init__(self, database: Database, clock: Clock) -> None:
        self.database = database
        self.clock = clock
        self.read = database.read
        self.wakeups = {table: Wakeup() for table in metadata.tables.values()}
        for table, wakeup in self.wakeups.items():
            database.listen(table.name, wakeup.notify)

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Write]:
        async with self.database.write() as connection:
            yield Write(connection, self.clock())


@asynccontextmanager
async def open_store(settings: Settings, clock: Clock) -> AsyncIterator[Store]:
    async with open_database(
        settings, "monitors", Path(__file__).parent / "migrations"
    ) as database:
        yield Store(database, clock)


def bulk_upsert(table: Table, on_conflict: Callable[[Any], Any], without: str = "") -> Bulk:
    """Its rows follow the table's columns."""
    names = [column.name for column in table.c if column.name != without]
    return Bulk(lambda connection: on_conflict(upsert(connection, table).inline()), names)


def replacing(insert: Any) -> Any:
    """Makes an upsert overwrite the row that has its primary key."""
    table = insert.table
    values = {column: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=values)


def hash_key(*parts: str) -> int:
    """A 64-bit stand-in for text that may be too long for an index."""
    return int.from_bytes(blake2b(orjson.dumps(parts), digest_size=8).digest(), signed=True)
