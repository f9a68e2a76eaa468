"""What an import must remember. It is kept in temporary files, so memory stays bounded."""

import marshal
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from tracewatch_cli.importing.parts import Kind, Part

# One trace is held in memory whole. The server keeps half of this, after it drops attachments.
MAX_TRACE_MIB = 256
# Each round doubles the reach of a link, and a cycle would go on for ever.
LINKING_ROUNDS = 20


class Occurrences:
    def __init__(self) -> None:
        # A nameless database spills to a temporary file.
        self._seen = sqlite3.connect("")
        self._seen.execute("CREATE TABLE seen (key TEXT PRIMARY KEY, times INT) WITHOUT ROWID")

    def count(self, key: str) -> int:
        """How often it has been given, this time included."""
        (times,) = self._seen.execute(
            "INSERT INTO seen VALUES (?, 1) "
            "ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times",
            [key],
        ).fetchone()
        return int(times)

    def close(self) -> None:
        self._seen.close()


class Group(NamedTuple):
    kind: Kind
    trace_id: str
    # What was added with each part, in order. Only the first of a trace that is too large.
    items: list[Any]
    is_too_large: bool


class Spool:
    """Collects the parts of traces, which may lie anywhere in any of the files."""

    def __init__(self) -> None:
        self._store = sqlite3.connect("")
        self._store.executescript(
            """CREATE TABLE parts (id INTEGER PRIMARY KEY, kind INT, key TEXT, item BLOB);
            CREATE TABLE links (
                kind INT, key TEXT, above TEXT, PRIMARY KEY (kind, key)
            ) WITHOUT ROWID"""
        )

    def add(self, part: Part, item: Any) -> None:
        key = part.kind.value, part.key
        self._store.execute("INSERT INTO parts VALUES (NULL, ?, ?, ?)", (*key, marshal.dumps(item)))
        if part.above not in (None, part.key):
            self._store.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (*key, part.above))

    def groups(self) -> Iterator[Group]:
        """In the order in which their first parts came."""
        self._link_to_the_top()
        rows = self._store.execute(
            """SELECT kind, trace, sum(size) OVER own, id FROM (
                SELECT id, kind, coalesce(above, key) AS trace, length(item) AS size
                FROM parts LEFT JOIN links USING (kind, key)
            ) WINDOW own AS (PARTITION BY kind, trace) ORDER BY min(id) OVER own, id"""
        )
        for (kind, trace_id, size), own in groupby(rows, key=lambda row: row[:3]):
            is_too_large = size > MAX_TRACE_MIB << 20
            items = [self._read(row[3]) for row in ([next(own)] if is_too_large else own)]
            yield Group(Kind(kind), trace_id, items, is_too_large)

    def close(self) -> None:
        self._store.close()

    def _link_to_the_top(self) -> None:
        for _ in range(LINKING_ROUNDS):
            moved = self._store.execute(
                """UPDATE links SET above = higher.above FROM links AS higher
                WHERE higher.kind = links.kind AND higher.key = links.above
                    AND higher.above != links.above"""
            )
            if not moved.rowcount:
                return

    def _read(self, part_id: int) -> Any:
        (item,) = self._store.execute("SELECT item FROM parts WHERE id = ?", [part_id]).fetchone()
        return marshal.loads(item)
