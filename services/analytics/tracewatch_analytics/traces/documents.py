"""Finds stored traces by id: the ledger says where each is, and ClickHouse or the inbox has it."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_analytics.conversation.previews import previews_in
from tracewatch_analytics.otlp.merging import merge
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import TraceState, inbox, ledger
from tracewatch_analytics.traces.opening import decode_current
from tracewatch_analytics.traces.trace import DOCUMENT_VERSION, encode_document
from tracewatch_common.errors import NotFound

# A project, an agent and a position: the key of the documents table.
Address = tuple[str, str, int]

DOCUMENTS_AT_ONCE = 50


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


async def require_document(stores: Stores, project_id: str, trace_id: str) -> Found:
    found = await fetch(stores, project_id, await locate(stores, project_id, [trace_id]))
    if not found:
        raise NotFound("Trace not found")
    return found[0]


async def read_every_part(stores: Stores, project_id: str, trace_id: str) -> list[bytes]:
    """The loaded document and then what waits. That is read first, as it can only move on."""
    waiting = select(inbox.c.document).filter_by(project_id=project_id, trace_id=trace_id)
    async with stores.database.read() as connection:
        pieces = list(await connection.scalars(waiting.order_by(inbox.c.id)))
    loaded = [where for where in await locate(stores, project_id, [trace_id]) if where.position]
    return [found.document for found in await fetch(stores, project_id, loaded)] + pieces


async def read_documents(
    clickhouse: ClickHouse, addresses: Collection[Address]
) -> dict[int, bytes]:
    rows = await _read_columns(clickhouse, "document", addresses)
    return {position: document.encode() for position, document in rows}


async def read_previews(
    clickhouse: ClickHouse, addresses: Collection[Address]
) -> dict[int, tuple[str, str]]:
    """Those that an earlier release stored are made again from their documents."""
    rows = await _read_columns(clickhouse, "input_preview, output_preview, version", addresses)
    previews = {position: (asked, answered) for position, asked, answered, _ in rows}
    stale = {position for position, *_, version in rows if version < DOCUMENT_VERSION}
    outdated = [address for address in addresses if address[2] in stale]
    for first in range(0, len(outdated), DOCUMENTS_AT_ONCE):
        some = await read_documents(clickhouse, outdated[first : first + DOCUMENTS_AT_ONCE])
        made = await asyncio.to_thread(list, map(previews_in, some.values()))
        previews.update(zip(some, made, strict=True))
    return previews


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
    return encode_document(merge([decode_current(piece) for piece in pieces]))
