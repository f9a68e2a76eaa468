"""The totals of one trace."""

import asyncio

import msgspec

from tracewatch.traces.v1.trace_pb2 import TraceStats
from tracewatch_analytics.loading.rows import Origin, Rows
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.traces.documents import Found
from tracewatch_analytics.traces.listing import read_stats, to_stats
from tracewatch_analytics.traces.opening import decode_current


async def stats_of(
    stores: Stores, prices: PriceStore, project_id: str, found: Found, started_at_us: int
) -> TraceStats:
    """The stored totals or, for a trace that is still on its way, those it will have."""
    position = found.where.position
    if position and (stored := await read_stats(stores, project_id, position, started_at_us)):
        return stored
    origin, book = Origin(project_id, 0, 0, "", ""), await prices.book()
    row = await asyncio.to_thread(
        lambda: Rows().add(decode_current(found.document), b"", origin, book)
    )
    return to_stats(msgspec.structs.asdict(row))
