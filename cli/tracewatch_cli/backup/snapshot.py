"""Copies a data directory as it is at one instant, whether or not Tracewatch runs on it.

The copy is what `kill -9` of every process would have left at that instant. The services recover
from that by themselves, so they need to know nothing of backups.
"""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from tracewatch_cli.data_dir import ADMIN_KEY_FILE, SERVICE_KEY_FILE
from tracewatch_common.errors import Unavailable

# In the order in which they are held. Analytics is last, so that ingest waits least.
DATABASES = ("monitors.db", "learning.db", "access.db", "analytics.db")
EVENT_STORE = "clickhouse"
STORES = (*DATABASES, EVENT_STORE)
KEY_FILES = (ADMIN_KEY_FILE, SERVICE_KEY_FILE)

# Folders that the engine is still writing or already deleting, and would drop after a crash.
UNFINISHED = ("tmp", "delete_tmp")
ENGINE_LOCK = "status"
# Well under the 30 seconds for which a service's write waits.
MAX_PAUSE_SECONDS = 20.0

# By path, the inode of each file, link and folder.
Listing = dict[str, int]


def take_snapshot(data_dir: Path, into: Path) -> float:
    """`into` must be on the same filesystem. Returns the seconds for which writes had to wait."""
    mirror = Mirror(data_dir / EVENT_STORE, into / EVENT_STORE)
    mirror.catch_up()  # Most of the work, before anyone waits for it.
    with ExitStack() as open_readers:
        started = time.monotonic()
        deadline = started + MAX_PAUSE_SECONDS
        with ExitStack() as pause:
            for name in DATABASES:
                pause.enter_context(_holding_writes(data_dir / name, deadline))
            readers = {
                name: open_readers.enter_context(_reading(data_dir / name)) for name in DATABASES
            }
            while not mirror.catch_up():
                _require_time(deadline, "The event store")
        paused_seconds = time.monotonic() - started
        for name, reader in readers.items():
            with closing(sqlite3.connect(into / name)) as copy:
                reader.backup(copy)
    for name in KEY_FILES:
        with suppress(FileNotFoundError):
            shutil.copy(data_dir / name, into)
    return paused_seconds


class Mirror:
    """Hard links to the event store's files. The engine adds and removes them, but edits none."""

    def __init__(self, source: Path, target: Path) -> None:
        self._source = source
        self._target = target
        self._linked: Listing = {}
        target.mkdir()

    def catch_up(self) -> bool:
        """True when there was nothing to do, so that the mirror is the store at one instant."""
        try:
            listing = dict(self._list(""))
            if listing == self._linked:
                return True
            for path, _ in sorted(self._linked.items() - listing.items(), reverse=True):
                self._remove(path)
            for path, inode in sorted(listing.items() - self._linked.items()):
                self._add(path, inode)
        except FileNotFoundError:
            pass  # A merge has just replaced it.
        return False

    def _list(self, folder: str) -> Iterator[tuple[str, int]]:
        with os.scandir(self._source / folder) as scan:
            entries = list(scan)
        for entry in entries:
            path = folder + entry.name
            if not entry.is_dir(follow_symlinks=False):
                if path != ENGINE_LOCK:
                    yield path, entry.inode()
            elif not entry.name.startswith(UNFINISHED):
                yield f"{path}/", 0
                yield from self._list(f"{path}/")

    def _add(self, path: str, inode: int) -> None:
        if path.endswith("/"):
            (self._target / path).mkdir()
        else:
            os.link(self._source / path, self._target / path, follow_symlinks=False)
        self._linked[path] = inode

    def _remove(self, path: str) -> None:
        if path.endswith("/"):
            (self._target / path).rmdir()
        else:
            (self._target / path).unlink()
        del self._linked[path]


@contextmanager
def _holding_writes(database: Path, deadline: float) -> Iterator[None]:
    """SQLite's own wait looks too seldom to get a turn between a busy service's writes."""
    with closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as connection:
        while not connection.in_transaction:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                _require_time(deadline, database.name)
                time.sleep(0.0005)
        yield


@contextmanager
def _reading(database: Path) -> Iterator[sqlite3.Connection]:
    """A connection that goes on seeing the database as it is now."""
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("BEGIN")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield connection


def _require_time(deadline: float, store: str) -> None:
    if time.monotonic() > deadline:
        raise Unavailable(f"{store} stayed busy for {MAX_PAUSE_SECONDS:g} s; try again")
