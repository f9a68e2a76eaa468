"""One statement for many rows, without SQLAlchemy's costly work on each."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import ClauseElement
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.sql.compiler import SQLCompiler

Row = tuple[Any, ...]


class Bulk:
    """A row has a value for each of `names`, and only values that need no conversion: no datetimes.

    A name is that of a bound parameter of the statement, or of a column to insert or to set.
    """

    def __init__(
        self, statement: Callable[[AsyncConnection], ClauseElement], names: Sequence[str]
    ) -> None:
        self._statement = statement
        self._names = names
        self._by_dialect: dict[str, tuple[str, Callable[[Row], Row]]] = {}

    async def __call__(self, connection: AsyncConnection, rows: Sequence[Row]) -> None:
        if not rows:
            return
        dialect = connection.dialect
        if dialect.name not in self._by_dialect:
            compiled = self._statement(connection).compile(dialect=dialect, column_keys=self._names)
            assert isinstance(compiled, SQLCompiler)
            places = map(self._names.index, compiled.positiontup or ())
            self._by_dialect[dialect.name] = str(compiled), itemgetter(*places)
        sql, in_order = self._by_dialect[dialect.name]
        await connection.exec_driver_sql(sql, list(map(in_order, rows)))
