import fcntl
import os
import shutil
import signal
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracewatch_cli import data_dir
from tracewatch_cli.backup.archive import extract_archive, flush, write_archive
from tracewatch_cli.backup.snapshot import KEY_FILES, STORES, take_snapshot
from tracewatch_common.errors import InvalidInput, SetupError
from tracewatch_common.settings import ENV_PREFIX, Settings

RESTORED = (*STORES, *KEY_FILES)
WORKING_FOLDER = "backup.partial"
SERVER_TOOLS = {
    "DATABASE_URL": "pg_dump and pg_restore for PostgreSQL",
    "CLICKHOUSE_URL": "BACKUP DATABASE and RESTORE DATABASE for ClickHouse",
}
ADVICE = "With analytics stopped, use {}; see docs/operations.md"


def back_up(settings: Settings, file: Path) -> None:
    _require_embedded_stores()
    folder = settings.data_dir
    if missing := [name for name in STORES if not (folder / name).exists()]:
        if len(missing) == len(STORES):
            raise SetupError(f"{folder} holds no Tracewatch data: give its --data-dir")
        advice = ADVICE.format(", and ".join(SERVER_TOOLS.values()))
        raise SetupError(f"{folder} has no {missing[0]}, which may be on a server. {advice}")
    if file.exists():
        raise InvalidInput(f"{file} exists already: choose another name")
    if not file.parent.is_dir():
        raise InvalidInput(f"There is no folder {file.parent}")
    with _explaining(f"back up {folder} to {file}"), _working_folder(folder) as snapshot:
        paused_seconds = take_snapshot(folder, snapshot)
        write_archive(snapshot, file)
    print(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).", end=" ")
    print(f"Writes waited {paused_seconds:.2f} s. Keep it private: it holds traces and keys.")


def restore(settings: Settings, file: Path) -> None:
    _require_embedded_stores()
    folder = settings.make_data_dir()
    with (
        _explaining(f"restore {file} to {folder}"),
        data_dir.locked(folder, settings.local_url),
        _working_folder(folder) as extracted,
    ):
        # A log left beside a database that is gone would be applied to the restored one.
        if taken := sorted(p.name for p in folder.iterdir() if p.name.startswith(RESTORED)):
            raise InvalidInput(
                f"{folder} holds data already ({taken[0]}): move it away, or give a new --data-dir"
            )
        manifest = extract_archive(file, extracted)
        if missing := [name for name in STORES if not (extracted / name).exists()]:
            raise InvalidInput(f"{file} is damaged: it has no {missing[0]}")
        for name in RESTORED:
            if (extracted / name).exists():
                (extracted / name).rename(folder / name)
        flush(folder)
    print(f"Restored the backup of {manifest.taken_at} to {folder}.")


def _require_embedded_stores() -> None:
    if used := [name for name in SERVER_TOOLS if os.environ.get(ENV_PREFIX + name)]:
        advice = ADVICE.format(", and ".join(SERVER_TOOLS[name] for name in used))
        raise SetupError(
            f"{ENV_PREFIX}{used[0]} is set, and this command is for the embedded stores. {advice}"
        )


@contextmanager
def _working_folder(folder: Path) -> Iterator[Path]:
    """Its name is fixed, so that the next command removes what a killed one left."""
    working = folder / WORKING_FOLDER
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("tracewatch: stopped"))
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(working, ignore_errors=True)
        working.mkdir(mode=0o700)
        try:
            yield working
        finally:
            shutil.rmtree(working)
    finally:
        os.close(lock)


@contextmanager
def _explaining(task: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise SetupError(f"Cannot {task}: {getattr(error, 'strerror', None) or error}") from None
