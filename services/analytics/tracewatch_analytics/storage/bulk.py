from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

# Well under the number of values that SQLite and PostgreSQL bind to one statement.
CHUNK_SIZE = 5000


def chunks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    return (items[start : start + CHUNK_SIZE] for start in range(0, len(items), CHUNK_SIZE))
