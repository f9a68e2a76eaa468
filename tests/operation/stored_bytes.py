"""Everything that a system has stored, read from under it and not through its API."""

import asyncio
import os
import struct
from contextlib import suppress
from pathlib import Path

import asyncpg
import lz4.block
import zstandard

# Before each compressed block of a column: a checksum, the codec, and the block's two sizes.
BLOCK_HEADER = struct.Struct("<16xBII")
CHECKSUM_BYTES = 16
DECOMPRESS = {0x82: lz4.block.decompress, 0x90: zstandard.decompress}


def places_holding(stack, markers):
    """The names of the stores in which any of the markers is found."""
    contents = [*files(stack.data_dir), ("log", stack.log.encode())]
    if url := stack.settings.get("database_url"):
        contents += asyncio.run(postgres_rows(url))
    return {place for place, data in contents if any(each.encode() in data for each in markers)}


def files(folder):
    """Logs, free pages and parts that the engine no longer uses are all among them."""
    for entry in folder.iterdir():
        # Unlike a glob, a walk passes over a part that the engine removes meanwhile.
        inside = [Path(top, name) for top, _, names in os.walk(entry) for name in names]
        for path in [entry, *inside]:
            with suppress(FileNotFoundError, IsADirectoryError):
                data = path.read_bytes()
                yield entry.name.partition(".")[0], column(data) if path.suffix == ".bin" else data


def column(data):
    blocks, start = [data], 0
    while start + BLOCK_HEADER.size <= len(data):
        codec, stored_size, size = BLOCK_HEADER.unpack_from(data, start)
        end = start + CHECKSUM_BYTES + stored_size
        # The other codecs are for numbers, and a block cut short is still being written.
        if codec in DECOMPRESS and end <= len(data):
            blocks.append(DECOMPRESS[codec](data[start + BLOCK_HEADER.size : end], size))
        start = end
    return b"".join(blocks)


async def postgres_rows(url):
    connection = await asyncpg.connect(url)
    try:
        await connection.execute("SET bytea_output = 'escape'")
        tables = await connection.fetch("SELECT schemaname, relname FROM pg_stat_user_tables")
        return [
            (schema, text.encode())
            for schema, table in tables
            for (text,) in await connection.fetch(f"SELECT t::text FROM {schema}.{table} t")
        ]
    finally:
        await connection.close()
