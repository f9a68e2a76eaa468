"""Keeps the embedded engine whole when its disk fills.

Unlike a server, chDB takes a failed write for a success, and goes on with the damaged file. So it
is not asked to write to a disk that is nearly full. If a write fails all the same, the process
ends before anything relies on it: the inbox still has the traces of an insert, and the parts that
a merge read are kept for some seconds. At its next start the engine finds the damage and undoes it.
"""

import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path

from clickhouse_connect.driver import Client

from tracewatch_common.errors import Unavailable

logger = logging.getLogger(__name__)

# The same as `keep_free_space_bytes` in chdb.xml, which holds back merges.
RESERVE_BYTES = 16 * 1024 * 1024
# Well within `old_parts_lifetime`.
CHECK_EVERY_SECONDS = 1.0

_FAILURE_MARK = "a-write-failed"
_FAILED_WRITES = """SELECT count() FROM system.events
    WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'"""


def require_room(folder: Path) -> None:
    if shutil.disk_usage(folder).free < RESERVE_BYTES:
        raise Unavailable("The event store's disk is full; try again when it has room")


def changes_of_parts(folder: Path) -> list[int]:
    """Differs once any table has gained or lost a part, and costs far less than asking why."""
    return [table.stat().st_mtime_ns for table in folder.glob("store/*/*")]


def exit_if_a_write_failed(folder: Path, client: Client) -> None:
    if client.command(_FAILED_WRITES):
        logger.error("The event store could not write to its disk, and must restart to recover")
        with suppress(OSError):
            (folder / _FAILURE_MARK).touch()
        os._exit(1)


def remove_unwritten_mutations(folder: Path) -> None:
    """The engine refuses to start with one. It was never reported done, so it is asked again."""
    for entry in folder.glob("store/*/*/mutation_*.txt"):
        if not entry.stat().st_size:
            entry.unlink()


def remove_unwritten_parts(folder: Path) -> None:
    """The engine sets them aside, out of an erasure's reach. Other damage is left to be seen."""
    if (folder / _FAILURE_MARK).exists():
        for part in folder.glob("store/*/*/detached/broken*"):
            shutil.rmtree(part)
        (folder / _FAILURE_MARK).unlink()
