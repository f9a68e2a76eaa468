"""Caps and measures the memory of the processes that a test has started."""

import re
from contextlib import contextmanager
from pathlib import Path

import psutil

MIB = 1024 * 1024
# Threads and allocators reserve far more than they touch.
RESERVED_BYTES = 1024 * MIB


@contextmanager
def growing_at_most(limit, processes):
    """Fails if one's peak rose by more. One that runs away is refused its memory by the system.

    Gives a dictionary that holds, once the block has ended, each one's rise in bytes.
    """
    caps = {process: process.rlimit(psutil.RLIMIT_DATA) for process in processes}
    before, rises = {}, {}
    for process, (_, hard) in caps.items():
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Forgets the peak so far.
        before[process] = _status(process, "VmHWM")
        cap = _status(process, "VmData") + limit + RESERVED_BYTES
        process.rlimit(psutil.RLIMIT_DATA, (cap, hard))
    try:
        yield rises
    finally:
        for process in filter(psutil.Process.is_running, caps):
            process.rlimit(psutil.RLIMIT_DATA, caps[process])
    rises.update({process: _status(process, "VmHWM") - before[process] for process in caps})
    assert max(rises.values()) <= limit, {each.cmdline()[0]: rises[each] // MIB for each in rises}


def _status(process, name):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{name}:\s*(\d+) kB", status)[1])
