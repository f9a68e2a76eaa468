"""One SQL store: a SQLite file or a PostgreSQL schema, behind the same two kinds of transaction."""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    DateTime,
    Dialect,
    Table,
    TypeDecorator,
    event,
    exc,
    make_url,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from tracewatch_common.background import repeating
from tracewatch_common.errors import SetupError, Unavailable
from tracewatch_common.migrations import upgrade
from tracewatch_common.settings import Settings
from tracewatch_common.sqlite_log import keep_log_empty

SQLITE_PRAGMAS = (
    "busy_timeout = 30000",
    "auto_vacuum = INCREMENTAL",
    "journal_mode = WAL",
    "synchronous = FULL",  # A commit must survive a power cut.
    "foreign_keys = ON",
    "secure_delete = ON",  # Erased text must not linger in free pages.
    "cache_size = -8000",
    "wal_autocheckpoint = 12000",  # A page that many commits change is then copied once.
    "journal_size_limit = 67108864",
)
SQLITE_OUTAGES = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
# Connection trouble, a primary that has become a standby, a transaction that was ended for
# idling, a deadlock, lack of resources, shutdown, and a failing disk.
POSTGRES_OUTAGES = ("08", "25006", "25P03", "40", "53", "57", "58")
# After this PostgreSQL takes a replica for stalled or gone, and frees the locks that it holds.
SILENT_CLIENT_MS = 15_000
# After this we take PostgreSQL for stalled or gone, and connect again.
SILENT_SERVER_SECONDS = 120


class UtcDateTime(TypeDecorator[datetime]):
    """An aware UTC datetime on both databases; SQLite alone would drop the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Database:
    def __init__(self, engine: AsyncEngine) -> None:
        self._listeners: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)
        self._writes = engine.execution_options(writes=True)
        self._one_writer: AbstractAsyncContextManager[None]
        if engine.dialect.name == "sqlite":
            self._reads = engine
            # SQLite makes waiting writers sleep and poll; a queue here is fair and quicker.
            self._one_writer = asyncio.Lock()
        else:
            self._reads = engine.execution_options(isolation_level="REPEATABLE READ")
            self._one_writer = nullcontext()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncConnection]:
        """A transaction whose statements all see one snapshot."""
        async with _transaction(self._reads) as connection:
            yield connection

    @asynccontextmanager
    async def write(self) -> AsyncIterator[AsyncConnection]:
        """A transaction that is on disk when the block ends. Never nest one in another.

        On PostgreSQL writers run side by side: lock a row (`with_for_update`) before acting on it.
        """
        async with self._one_writer, _transaction(self._writes) as connection:
            topics = connection.info["topics"] = set[str]()
            yield connection
        for topic in topics:
            for listener in self._listeners[topic]:
                listener()

    def listen(self, topic: str, listener: Callable[[], None]) -> None:
        """Calls `listener` after each commit of this process that announced `topic`."""
        self._listeners[topic].append(listener)


def notify_on_commit(connection: AsyncConnection, topic: str) -> None:
    """Tells the listeners of `topic` once this write has committed, and not if it rolls back."""
    connection.info["topics"].add(topic)


def upsert(connection: AsyncConnection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


@asynccontextmanager
async def open_database(settings: Settings, name: str, revisions: Path) -> AsyncIterator[Database]:
    """Opens the store called `name`, migrated to the newest Alembic revision in `revisions`."""
    upkeep: AbstractAsyncContextManager[None] = nullcontext()
    if settings.database_url is None:
        path = settings.make_data_dir() / f"{name}.db"
        engine = _sqlite_engine(path)
        upkeep = repeating(f"Emptying the log of {path.name}", partial(keep_log_empty, path))
    else:
        engine = _postgres_engine(settings.database_url.get_secret_value(), schema=name)
    try:
        with _explaining_failure_to_open(name):
            async with engine.execution_options(writes=True).begin() as connection:
                await connection.run_sync(upgrade, name, revisions)
        async with upkeep:
            yield Database(engine)
    finally:
        await engine.dispose()


def _sqlite_engine(path: Path) -> AsyncEngine:
    url = URL.create("sqlite+aiosqlite", database=str(path))
    engine = create_async_engine(url, hide_parameters=True)

    @event.listens_for(engine.sync_engine, "connect")
    def configure(driver_connection: Any, _record: Any) -> None:
        driver_connection.isolation_level = None
        for pragma in SQLITE_PRAGMAS:
            driver_connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine.sync_engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer that took its lock only at its first write would fail there rather than wait.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _postgres_engine(address: str, schema: str) -> AsyncEngine:
    with _explaining_failure_to_open(schema):
        url = make_url(address).set(drivername="postgresql+asyncpg")
    if "sslmode" in url.query:
        # Hosts hand out URLs in libpq's spelling; asyncpg has another name for the same values.
        ssl = url.query["sslmode"]
        url = url.difference_update_query(["sslmode"]).update_query_dict({"ssl": str(ssl)})
    session = {
        "search_path": schema,
        "timezone": "UTC",
        "idle_in_transaction_session_timeout": str(SILENT_CLIENT_MS),
        "tcp_user_timeout": str(SILENT_CLIENT_MS),
        "tcp_keepalives_idle": "10",
        "tcp_keepalives_interval": "5",
    }
    options = {"server_settings": session, "timeout": 10, "command_timeout": SILENT_SERVER_SECONDS}
    return create_async_engine(url, hide_parameters=True, connect_args=options, max_overflow=5)


@asynccontextmanager
async def _transaction(engine: AsyncEngine) -> AsyncIterator[AsyncConnection]:
    try:
        async with engine.begin() as connection:
            yield connection
    except Exception as error:
        if _is_outage(error):
            raise Unavailable("The database is busy, full or down; try again shortly") from error
        raise


def _is_outage(error: Exception) -> bool:
    if isinstance(error, OSError | exc.TimeoutError) or getattr(
        error, "connection_invalidated", False
    ):
        return True
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", 0) & 0xFF in SQLITE_OUTAGES
    return str(getattr(cause, "sqlstate", "")).startswith(POSTGRES_OUTAGES)


@contextmanager
def _explaining_failure_to_open(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0] or type(error).__name__
        raise SetupError(f"Cannot open the {name} database: {reason}") from error
