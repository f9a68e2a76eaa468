"""Takes rows out of ClickHouse by position."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import delete, select

from tracewatch_analytics.storage.bulk import CHUNK_SIZE
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_analytics.storage.schema import DOCUMENTS, TRACE_EVENT_TABLES, Table
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import discards

TRACE_TABLES = (DOCUMENTS, *TRACE_EVENT_TABLES)


async def sweep_discards(stores: Stores) -> None:
    due = select(discards).where(discards.c.due_at <= stores.now()).limit(CHUNK_SIZE)
    async with stores.database.read() as connection:
        rows = (await connection.execute(due)).all()
    ranges = [(row.first_position, row.last_position) for row in rows]
    await hide_rows(stores.clickhouse, TRACE_TABLES, ranges)
    async with stores.database.write() as connection:
        await connection.execute(delete(discards).where(discards.c.id.in_([r.id for r in rows])))


async def hide_rows(
    clickhouse: ClickHouse, tables: Iterable[Table], ranges: Collection[tuple[int, int]]
) -> None:
    """No query sees the rows afterwards; their space is freed when their part is next merged."""
    if not ranges:
        return
    condition = _within(ranges)
    for table in tables:
        holding = f"SELECT DISTINCT _partition_id FROM {table.name} WHERE {condition}"
        for (day,) in await clickhouse.query(holding, lane="writes"):
            await clickhouse.command(
                f"DELETE FROM {table.name} IN PARTITION ID '{day}' WHERE {condition}"
            )


async def erase_rows(clickhouse: ClickHouse, positions: Sequence[int]) -> None:
    """Takes the rows off the disk too, with any earlier versions that were only hidden."""
    await hide_rows(clickhouse, TRACE_TABLES, [(position, position) for position in positions])
    for table in TRACE_TABLES:
        await clickhouse.command(f"ALTER TABLE {table.name} APPLY DELETED MASK")


def _within(ranges: Collection[tuple[int, int]]) -> str:
    terms = [f"position BETWEEN {first:d} AND {last:d}" for first, last in ranges if first < last]
    if singles := [f"{first:d}" for first, last in ranges if first == last]:
        terms.append(f"position IN ({','.join(singles)})")
    return " OR ".join(terms)
