"""Results, explanations and corrections are all keyed by a monitor and a trace."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Table, and_, bindparam, delete
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_monitors.tables import results

# A monitor's key and a trace's key.
Pair = tuple[int, int]


def among(
    table: Table, monitor_keys: Collection[int], trace_keys: Collection[int]
) -> ColumnElement[bool]:
    return and_(table.c.monitor_key.in_(monitor_keys), table.c.trace_key.in_(trace_keys))


def of_result(table: Table) -> ColumnElement[bool]:
    return and_(
        table.c.monitor_key == results.c.monitor_key, table.c.trace_key == results.c.trace_key
    )


async def delete_pairs(connection: AsyncConnection, table: Table, pairs: Collection[Pair]) -> None:
    if pairs:
        await connection.execute(
            delete(table).where(
                table.c.monitor_key == bindparam("monitor"), table.c.trace_key == bindparam("trace")
            ),
            [{"monitor": monitor, "trace": trace} for monitor, trace in pairs],
        )
