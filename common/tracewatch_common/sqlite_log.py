"""SQLite's write-ahead log holds old copies of pages, and so erased text, until it is emptied."""

import asyncio
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

EMPTY_EVERY_SECONDS = 10
# Writers wait for as long as this does, so it gives way to a long reader, such as a backup.
PATIENCE_SECONDS = 0.1


async def keep_log_empty(database: Path) -> None:
    await asyncio.sleep(EMPTY_EVERY_SECONDS)
    await asyncio.to_thread(empty_log, database)


def empty_log(database: Path) -> None:
    """Leaves it for the next time if the database is busy or its disk is full."""
    with suppress(FileNotFoundError, sqlite3.OperationalError):
        if Path(f"{database}-wal").stat().st_size:
            with closing(sqlite3.connect(database, PATIENCE_SECONDS)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
