"""chDB's client passes each insert through a temporary file, which a kill leaves behind."""

import tempfile
from pathlib import Path


def keep_temporary_files_in(data_dir: Path) -> None:
    """For the rest of this process. What the last one left may hold traces, and is removed."""
    folder = data_dir.resolve() / "inserts.tmp"
    folder.mkdir(exist_ok=True)
    for left in folder.iterdir():
        left.unlink()
    tempfile.tempdir = str(folder)
