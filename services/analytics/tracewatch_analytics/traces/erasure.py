"""Deletes traces. The ledger keeps their ids, so sending one again does not bring it back."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import delete, func, select, update

from tracewatch_analytics.storage.bulk import CHUNK_SIZE, chunks
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import TraceState, inbox, ledger
from tracewatch_analytics.traces.trace import decode_document, shorten
from tracewatch_common.errors import Unavailable

MAX_WAIT_SECONDS = 45
CHECK_SECONDS = 0.1
INBOX_PAGE = 200


async def find_traces(stores: Stores, project_id: str, label: str, value: str) -> list[str]:
    """The ids of a thread's or a user's traces. Those in the inbox first: they only move on."""
    trace_ids = await _find_waiting(stores, project_id, label, value)
    rows = await stores.clickhouse.query(
        f"""SELECT trace_id FROM traces
        WHERE project_id = {{project_id:String}} AND {label} = {{value:String}}""",
        {"project_id": project_id, "value": shorten(value)},
        # While late spans load, the trace's only row is the hidden one that they replace.
        {"apply_deleted_mask": 0},
    )
    return list(trace_ids.union(trace_id for (trace_id,) in rows))


async def mark_erased(stores: Stores, project_id: str, trace_ids: Sequence[str]) -> None:
    """Hides the traces from reads by id, and puts them first in line for the loader."""
    async with stores.database.write() as connection:
        for some in chunks(sorted(trace_ids)):
            await connection.execute(
                update(ledger)
                .where(
                    ledger.c.project_id == project_id,
                    ledger.c.trace_id.in_(some),
                    ledger.c.state != TraceState.ERASED,
                )
                .values(state=TraceState.ERASED.value, due_at=0)
            )


async def mark_project_erased(stores: Stores, project_id: str) -> None:
    """In short transactions, between which ingest goes on. Traces that arrive later stay."""
    page = select(ledger.c.trace_id).order_by(ledger.c.trace_id).limit(CHUNK_SIZE)
    page = page.where(ledger.c.project_id == project_id, ledger.c.state != TraceState.ERASED)
    page = page.where(ledger.c.received_at <= stores.now())
    trace_ids: Sequence[str] = [""]
    while trace_ids:
        async with stores.database.read() as connection:
            found = await connection.scalars(page.where(ledger.c.trace_id > trace_ids[-1]))
        await mark_erased(stores, project_id, trace_ids := found.all())


async def wait_until_erased(stores: Stores, project_id: str) -> None:
    pending = select(func.count().filter(ledger.c.project_id == project_id)).where(
        ledger.c.due_at == 0
    )
    for _ in range(int(MAX_WAIT_SECONDS / CHECK_SECONDS)):
        async with stores.database.read() as connection:
            if not await connection.scalar(pending):
                return
        await asyncio.sleep(CHECK_SECONDS)
    raise Unavailable("The deletion is recorded and still under way; ask again to see it finish")


async def forget_erased(stores: Stores, project_id: str, trace_ids: Sequence[str]) -> None:
    """Frees only the ids whose erasure is in the feed, so that it precedes any new trace there."""
    async with stores.database.write() as connection:
        for some in chunks(sorted(trace_ids)):
            await connection.execute(
                delete(ledger).where(
                    ledger.c.project_id == project_id,
                    ledger.c.trace_id.in_(some),
                    ledger.c.state == TraceState.ERASED,
                    ledger.c.due_at.is_(None),
                )
            )


async def _find_waiting(stores: Stores, project_id: str, label: str, value: str) -> set[str]:
    def matching(documents: Sequence[bytes]) -> list[str]:
        traces = map(decode_document, documents)
        return [trace.id for trace in traces if getattr(trace, label) == value]

    trace_ids: set[str] = set()
    page = select(inbox.c.id, inbox.c.document).where(inbox.c.project_id == project_id)
    after = 0
    async with stores.database.read() as connection:
        while rows := (
            await connection.execute(
                page.where(inbox.c.id > after).order_by(inbox.c.id).limit(INBOX_PAGE)
            )
        ).all():
            trace_ids.update(await asyncio.to_thread(matching, [row.document for row in rows]))
            after = rows[-1].id
    return trace_ids
