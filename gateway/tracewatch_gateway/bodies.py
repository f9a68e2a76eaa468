"""Reads request bodies within limits: one for each body, and one for all that are held at once."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from tracewatch_common.allowance import Allowance, Hold
from tracewatch_common.channels import MAX_REQUEST_BYTES
from tracewatch_common.errors import InvalidInput, TooLarge, Unavailable

MIB = 1024 * 1024
MAX_HELD_BYTES = 3 * MAX_REQUEST_BYTES
# A sender that stalls would otherwise keep its share of the memory for good.
READ_TIMEOUT_SECONDS = 120


class BodyReader:
    def __init__(self) -> None:
        self._allowance = Allowance(MAX_HELD_BYTES)

    @asynccontextmanager
    async def read(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        """The decompressed body. It counts against the shared limit until the block ends."""
        with self._allowance.share() as hold:
            yield await _read_decoded(request, limit, hold)


async def _read_decoded(request: Request, limit: int, hold: Hold) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise InvalidInput("Content-Encoding must be gzip, or absent")
    _require_within(limit, int(request.headers.get("content-length", 0)))
    try:
        async with asyncio.timeout(READ_TIMEOUT_SECONDS):
            body = await _collect(request.stream(), limit, hold)
    except TimeoutError:
        raise Unavailable(f"The body did not arrive within {READ_TIMEOUT_SECONDS} s") from None
    return await _collect(_inflate(body), limit, hold) if encoding == "gzip" else body


async def _collect(chunks: AsyncIterator[bytes], limit: int, hold: Hold) -> bytes:
    parts = []
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        _require_within(limit, size)
        hold(len(chunk))
        parts.append(chunk)
    return b"".join(parts)


async def _inflate(compressed: bytes) -> AsyncIterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(compressed)) as file:
            while chunk := file.read(MIB):
                yield chunk
                # A chunk takes a few milliseconds; other requests run in between.
                await asyncio.sleep(0)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput("The body is marked as gzip but is not valid gzip") from None


def _require_within(limit: int, size: int) -> None:
    if size > limit:
        raise TooLarge(f"The request body is over the limit of {limit // MIB} MiB")
