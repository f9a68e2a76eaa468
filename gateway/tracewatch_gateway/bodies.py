"""Reads request bodies within limits: one for each body, and one for all that are held at once."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from tracewatch_common.allowance import Allowance, Hold
from tracewatch_common.channels import MAX_REQUEST_BYTES
from tracewatch_common.errors import InvalidInput, TooLarge, Unavailable

MIB = 1024 * 1024
# Room for the largest body, compressed and not. On its way to a service it is copied four times.
MAX_HELD_BYTES = 2 * MAX_REQUEST_BYTES
# Bodies other than traces and price lists are decoded on the event loop, and none needs more.
MAX_DECODED_BODY_BYTES = 2 * MIB
# A sender that stalls would otherwise keep its share of the memory for good.
READ_TIMEOUT_SECONDS = 120

GZIP_FORMAT = 16 + zlib.MAX_WBITS
# Deflate expands a thousandfold at most, so a step gives no more than 8 MiB.
GZIP_STEP_BYTES = 8 * 1024
MAX_GZIP_MEMBERS = 10_000
NOT_GZIP = "The body is marked as gzip but is not valid gzip"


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
    """The standard library's reader could spend a minute on padding and give nothing back."""
    member, members = zlib.decompressobj(GZIP_FORMAT), 1
    for start in range(0, len(compressed), GZIP_STEP_BYTES):
        rest = compressed[start : start + GZIP_STEP_BYTES]
        while rest:
            if member.eof:
                member, members = zlib.decompressobj(GZIP_FORMAT), members + 1
            if members > MAX_GZIP_MEMBERS:
                raise InvalidInput(f"A gzip body may hold at most {MAX_GZIP_MEMBERS:,} members")
            try:
                yield member.decompress(rest)
            except zlib.error:
                raise InvalidInput(NOT_GZIP) from None
            rest = member.unused_data
        # Other requests run in between.
        await asyncio.sleep(0)
    if compressed and not member.eof:
        raise InvalidInput(NOT_GZIP)


def _require_within(limit: int, size: int) -> None:
    if size > limit:
        raise TooLarge(f"The request body is over the limit of {limit // MIB} MiB")
