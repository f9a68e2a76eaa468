"""What `tracewatch up` keeps in the data directory besides the stores: its lock and its keys."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracewatch_common.access.secrets import new_secret
from tracewatch_common.errors import SetupError

ADMIN_KEY_FILE = "admin.key"
SERVICE_KEY_FILE = "service.key"
# The lock's file also holds the gateway's URL, for commands run beside `up`.
LOCK_FILE = "up.lock"
# Processes that were just stopped or killed take a moment to let go.
LOCK_WAIT_SECONDS = 2.0


@contextmanager
def locked(data_dir: Path, url: str) -> Iterator[None]:
    """The lock is held until every process that inherits it has ended."""
    try:
        if not any(data_dir.iterdir()):
            (data_dir / ".gitignore").write_text("*\n")
        lock = (data_dir / LOCK_FILE).open("a")
    except OSError as error:
        raise SetupError(f"Cannot write to {data_dir}: {error.strerror}") from None
    with lock:
        _acquire(lock.fileno(), data_dir)
        lock.truncate(0)
        print(url, file=lock, flush=True)
        yield


def kept_secret(path: Path) -> str:
    """The secret in `path`, which the first call makes."""
    if path.exists() and (secret := path.read_text().strip()):
        return secret
    secret = new_secret()
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        print(secret, file=file)
    return secret


def _acquire(descriptor: int, data_dir: Path) -> None:
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
    raise SetupError(
        f"Tracewatch is already running on {data_dir}: stop it, or choose another --data-dir"
    )
