"""Takes rows out of ClickHouse by position."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import delete, select

from tracewatch_analytics.loading.batch import Item
from tracewatch_analytics.storage.bulk import CHUNK_SIZE
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_analytics.storage.schema import DOCUMENTS, TRACE_EVENT_TABLES, Table
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import discards, ledger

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


async def erase_rows(stores: Stores, erased: Sequence[Item]) -> None:
    """Takes the rows off the disk too, with any earlier versions that were only hidden.

    That rewrites whole parts, so of a long erasure's batches only the last does it.
    """
    clickhouse = stores.clickhouse
    positions = [(old, old) for item in erased if (old := item.old_position)]
    await hide_rows(clickhouse, TRACE_TABLES, positions)
    one_more = select(ledger.c.due_at).where(ledger.c.due_at == 0).offset(len(erased)).limit(1)
    async with stores.database.read() as connection:
        if (await connection.execute(one_more)).first():
            return
    with_hidden_rows = await clickhouse.query(
        """SELECT DISTINCT table, partition_id FROM system.parts
        WHERE database = currentDatabase() AND table IN {tables:Array(String)}
            AND active AND has_lightweight_delete""",
        {"tables": [table.name for table in TRACE_TABLES]},
        lane="writes",
    )
    for table, day in with_hidden_rows:
        await clickhouse.command(f"ALTER TABLE {table} APPLY DELETED MASK IN PARTITION ID '{day}'")


def _within(ranges: Collection[tuple[int, int]]) -> str:
    terms = [f"position BETWEEN {first:d} AND {last:d}" for first, last in ranges if first < last]
    if singles := [f"{first:d}" for first, last in ranges if first == last]:
        terms.append(f"position IN ({','.join(singles)})")
    return " OR ".join(terms)
