"""A small filesystem in memory, which can be filled without troubling anyone else."""

import errno
import shutil
import subprocess
from contextlib import contextmanager

ROOMY = "size=4g"
MARGIN_BYTES = 32 * 1024 * 1024


class Disk:
    def __init__(self, folder):
        self._folder = folder

    @contextmanager
    def full(self):
        ballast = self._folder / "ballast"
        self._resize(f"size={shutil.disk_usage(self._folder).used + MARGIN_BYTES}")
        try:
            _fill(ballast)
            yield
        finally:
            ballast.unlink()
            self._resize(ROOMY)

    def _resize(self, size):
        subprocess.run(["mount", "-o", f"remount,{size}", self._folder], check=True)


def _fill(path):
    with path.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1024 * 1024))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


@contextmanager
def mounted_on(folder):
    """Gives None, and leaves the folder as it is, for a user who may not mount."""
    mount = ["mount", "-t", "tmpfs", "-o", ROOMY, "tracewatch-faults", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        yield None
        return
    try:
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
