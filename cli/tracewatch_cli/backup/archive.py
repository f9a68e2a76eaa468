"""A backup's file: a gzipped tar of the stores, whose first member says that it is one."""

import gzip
import io
import os
import tarfile
import tempfile
import zlib
from importlib.metadata import version
from pathlib import Path

import msgspec

from tracewatch_common.clock import utc_now
from tracewatch_common.errors import InvalidInput, SetupError

MANIFEST = "tracewatch-backup.json"
FORMAT = 1
GZIP_MAGIC = b"\x1f\x8b"


class Manifest(msgspec.Struct):
    format: int
    version: str
    taken_at: str


def write_archive(folder: Path, file: Path) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    manifest = Manifest(FORMAT, version("tracewatch"), f"{utc_now():%Y-%m-%dT%H:%M:%SZ}")
    encoded = msgspec.json.encode(manifest)
    first = tarfile.TarInfo(MANIFEST)
    first.size = len(encoded)
    descriptor, unfinished = tempfile.mkstemp(".partial", f"{file.name}.", file.parent)
    try:
        with os.fdopen(descriptor, "wb") as output:
            # Most of it is compressed already.
            with tarfile.open(mode="w:gz", fileobj=output, compresslevel=1) as tar:
                tar.addfile(first, io.BytesIO(encoded))
                for path in sorted(folder.iterdir()):
                    tar.add(path, path.name)
            output.flush()
            os.fsync(descriptor)
        Path(unfinished).rename(file)
        flush(file.parent)
    finally:
        Path(unfinished).unlink(missing_ok=True)


def extract_archive(file: Path, folder: Path) -> Manifest:
    """Returns once the whole file has passed its checksum, and what it holds is on disk."""
    if not hasattr(tarfile, "data_filter"):
        raise SetupError(f"This needs Python 3.11.4; or run tar -xzf {file} in an empty folder")
    with file.open("rb") as source:
        start = source.peek(len(MANIFEST))
        if start.startswith(MANIFEST.encode()):
            raise InvalidInput(f"{file} was unzipped and lost its checksum: give the original")
        if not start.startswith(GZIP_MAGIC):
            raise _foreign(file)
        manifest = None
        try:
            with gzip.open(source) as plain, tarfile.open(mode="r|", fileobj=plain) as tar:
                manifest = _read_manifest(tar, file)
                tar.extractall(folder, iter(tar.next, None), filter="data")
                while plain.read(io.DEFAULT_BUFFER_SIZE):  # The checksum comes last.
                    pass
        except EOFError:
            raise InvalidInput(f"{file} is cut short: copy it again") from None
        except (gzip.BadGzipFile, zlib.error, tarfile.TarError, KeyError) as error:
            if manifest is None and isinstance(error, tarfile.TarError):
                raise _foreign(file) from None
            raise InvalidInput(f"{file} is damaged ({error}): copy it again") from None
    for path in folder.rglob("*"):
        if not path.is_symlink():
            flush(path)
    return manifest


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read_manifest(tar: tarfile.TarFile, file: Path) -> Manifest:
    first = tar.next()
    if first is None or first.name != MANIFEST or not (content := tar.extractfile(first)):
        raise _foreign(file)
    try:
        manifest = msgspec.json.decode(content.read(io.DEFAULT_BUFFER_SIZE), type=Manifest)
    except msgspec.DecodeError:
        raise _foreign(file) from None
    if manifest.format != FORMAT:
        raise InvalidInput(f"{file} was made by Tracewatch {manifest.version}: restore with that")
    return manifest


def _foreign(file: Path) -> InvalidInput:
    return InvalidInput(f"{file} is not a file that `tracewatch backup` wrote")
