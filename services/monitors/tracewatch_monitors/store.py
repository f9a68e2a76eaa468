"""The service's database, with a way to wake whoever waits for rows in a table."""

from collections.abc import AsyncIterator, Callable, Sequence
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


class BulkUpsert:
    """Hands tuples straight to the driver, which is several times quicker than binding by name.

    The tuples follow the table's columns, and hold only what needs no conversion: no datetimes.
    """

    def __init__(
        self,
        table: Table,
        on_conflict: Callable[[Any], Any],
        without: str | None = None,
    ) -> None:
        self._table = table
        self._on_conflict = on_conflict
        self._columns = [column.name for column in table.c if column.name != without]
        self._sql_by_dialect: dict[str, str] = {}

    async def __call__(self, connection: AsyncConnection, rows: Sequence[tuple[Any, ...]]) -> None:
        if not rows:
            return
        dialect = connection.dialect
        if dialect.name not in self._sql_by_dialect:
            statement = self._on_conflict(upsert(connection, self._table).inline())
            compiled = statement.compile(dialect=dialect, column_keys=self._columns)
            self._sql_by_dialect[dialect.name] = str(compiled)
        await connection.exec_driver_sql(self._sql_by_dialect[dialect.name], list(rows))


def replacing(insert: Any) -> Any:
    """Makes an upsert overwrite the row that has its primary key."""
    table = insert.table
    values = {column: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=values)


def hash_key(*parts: str) -> int:
    """A 64-bit stand-in for text that may be too long for an index."""
    return int.from_bytes(blake2b(orjson.dumps(parts), digest_size=8).digest(), signed=True)
