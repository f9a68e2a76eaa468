from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Column, Row, select, tuple_

from tracewatch.access.v1.api_keys_pb2 import ListApiKeysRequest
from tracewatch.access.v1.projects_pb2 import ListProjectsRequest
from tracewatch_common.access.callers import current_caller
from tracewatch_common.database import Database
from tracewatch_common.paging import page_size, read_cursor, split_page


async def read_page(
    database: Database,
    project_column: Column[Any],
    request: ListProjectsRequest | ListApiKeysRequest,
) -> tuple[Sequence[Row[*tuple[Any, ...]]], str | None]:
    """A page of the column's table, oldest first, holding only what the caller's key can open."""
    table = project_column.table
    size = page_size(request)
    query = select(table).order_by(table.c.created_at, table.c.id).limit(size + 1)
    if (project_id := current_caller.get().project_id) is not None:
        query = query.where(project_column == project_id)
    if after := read_cursor(request.cursor, tuple[datetime, str]):
        query = query.where(tuple_(table.c.created_at, table.c.id) > after)
    async with database.read() as connection:
        rows = (await connection.execute(query)).all()
    return split_page(rows, size, lambda row: (row.created_at, row.id))
