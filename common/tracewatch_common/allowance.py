"""Bounds the memory that requests in progress may hold between them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tracewatch_common.errors import Unavailable

# Large requests cannot take the reserve, so queries and light senders get through a flood of them.
SMALL_REQUEST_BYTES = 64 * 1024
RESERVE_BYTES = 8 * 1024 * 1024

Hold = Callable[[int], None]


class Allowance:
    def __init__(self, limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._held_bytes = 0

    @contextmanager
    def share(self) -> Iterator[Hold]:
        """One request's share. The function adds bytes to it, which are held until the end."""
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            reserve = RESERVE_BYTES if own + size <= SMALL_REQUEST_BYTES else 0
            if size and self._held_bytes + size > self._limit_bytes + reserve:
                raise Unavailable("Requests are arriving too fast; try again shortly")
            self._held_bytes += size
            own += size

        try:
            yield hold
        finally:
            self._held_bytes -= own
