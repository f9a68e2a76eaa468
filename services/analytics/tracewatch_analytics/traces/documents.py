"""Finds stored traces by id: the ledger says where each is, and ClickHouse or the inbox has it."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_analytics.otlp.assembly import merge
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import TraceState, inbox, ledger
from tracewatch_analytics.traces.trace import decode_document, encode_document

# A project, an agent and a position: the key of the documents table.
Address = tuple[str, str, int]


class Located(NamedTuple):
    trace_id: str
    received_at: int
    size: int
    # Both are None until the trace is loaded.
    agent_name: str | None
    position: int | None


class Found(NamedTuple):
    where: Located
    document: bytes


async def locate(stores: Stores, project_id: str, trace_ids: Sequence[str]) -> list[Located]:
    """The retained ones, in the order asked."""
    query = select(*ledger.c[Located._fields]).where(
        ledger.c.project_id == project_id,
        ledger.c.trace_id.in_([trace_id for trace_id in trace_ids if "\0" not in trace_id]),
        ledger.c.state != TraceState.ERASED,
    )
    async with stores.database.read() as connection:
        rows = {row.trace_id: Located(*row) for row in await connection.execute(query)}
    cutoff = stores.content_cutoff()
    asked = [rows[trace_id] for trace_id in dict.fromkeys(trace_ids) if trace_id in rows]
    return [where for where in asked if where.received_at > cutoff]


async def fetch(stores: Stores, project_id: str, located: Sequence[Located]) -> list[Found]:
    """The documents, in order. One that the loader has moved meanwhile is looked for again."""
    found: dict[str, Found] = {}
    wanted = list(located)
    while wanted:
        found |= await _fetch_once(stores, project_id, wanted)
        missed = {where for where in wanted if where.trace_id not in found}
        again = await locate(stores, project_id, [w.trace_id for w in missed]) if missed else []
        wanted = [where for where in again if where not in missed]
    return [found[where.trace_id] for where in located if where.trace_id in found]


async def read_documents(
    clickhouse: ClickHouse, addresses: Collection[Address]
) -> dict[int, bytes]:
    rows = await _read_columns(clickhouse, "document", addresses)
    return {position: document.encode() for position, document in rows}


async def read_previews(
    clickhouse: ClickHouse, addresses: Collection[Address]
) -> dict[int, tuple[str, str]]:
    rows = await _read_columns(clickhouse, "input_preview, output_preview", addresses)
    return {position: (asked, answered) for position, asked, answered in rows}


async def _read_columns(
    clickhouse: ClickHouse, columns: str, addresses: Collection[Address]
) -> Sequence[Sequence[Any]]:
    if not addresses:
        return []
    projects, agents, positions = (sorted(set(part)) for part in zip(*addresses, strict=True))
    return await clickhouse.query(
        f"""SELECT position, {columns} FROM documents
        PREWHERE position IN {{positions:Array(UInt64)}}
        WHERE project_id IN {{projects:Array(String)}}
            AND agent_name IN {{agents:Array(String)}}""",
        {"projects": projects, "agents": agents, "positions": positions},
        lane="lookups",
    )


async def _fetch_once(
    stores: Stores, project_id: str, located: Sequence[Located]
) -> dict[str, Found]:
    addresses = [(project_id, w.agent_name or "", w.position) for w in located if w.position]
    loaded = await read_documents(stores.clickhouse, addresses)
    waiting: dict[str, bytes] = {}
    if trace_ids := [where.trace_id for where in located if not where.position]:
        async with stores.database.read() as connection:
            waiting = await _read_waiting(connection, project_id, trace_ids)
    documents = [loaded.get(w.position) if w.position else waiting.get(w.trace_id) for w in located]
    return {
        where.trace_id: Found(where, document)
        for where, document in zip(located, documents, strict=True)
        if document
    }


async def _read_waiting(
    connection: AsyncConnection, project_id: str, trace_ids: Sequence[str]
) -> dict[str, bytes]:
    query = (
        select(inbox.c.trace_id, inbox.c.document)
        .join(ledger, (ledger.c.project_id == project_id) & (ledger.c.trace_id == inbox.c.trace_id))
        .where(
            inbox.c.project_id == project_id,
            inbox.c.trace_id.in_(trace_ids),
            ledger.c.position.is_(None),
        )
        .order_by(inbox.c.id)
    )
    pieces: dict[str, list[bytes]] = {}
    for trace_id, document in await connection.execute(query):
        pieces.setdefault(trace_id, []).append(document)
    return await asyncio.to_thread(lambda: {key: _join(own) for key, own in pieces.items()})


def _join(pieces: Sequence[bytes]) -> bytes:
    if len(pieces) == 1:
        return pieces[0]
    return encode_document(merge([decode_document(piece) for piece in pieces]))
