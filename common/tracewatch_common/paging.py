"""How every list pages: a `limit`, and an opaque cursor holding the last sort key."""

import base64
import zlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import msgspec

from tracewatch_common.errors import InvalidInput

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 500

Item = TypeVar("Item")
SortKey = TypeVar("SortKey")


class LimitedRequest(Protocol):
    """A request with `optional int32 limit`."""

    @property
    def limit(self) -> int: ...

    def HasField(self, field_name: Any) -> bool: ...


def page_size(request: LimitedRequest) -> int:
    if not request.HasField("limit"):
        return DEFAULT_PAGE_SIZE
    if not 1 <= request.limit <= MAX_PAGE_SIZE:
        raise InvalidInput(f"limit must be from 1 to {MAX_PAGE_SIZE}")
    return request.limit


def split_page(
    items: Sequence[Item], size: int, sort_key: Callable[[Item], object]
) -> tuple[Sequence[Item], str | None]:
    """Cuts `size + 1` fetched items to a page, and gives the next page's cursor if there is one."""
    if len(items) <= size:
        return items, None
    payload = msgspec.json.encode(sort_key(items[size - 1]))
    return items[:size], base64.urlsafe_b64encode(_checksum(payload) + payload).decode().rstrip("=")


def read_cursor(cursor: str, shape: type[SortKey]) -> SortKey | None:
    """The sort key in `cursor`, such as a `tuple[datetime, str]`; None for the first page."""
    if not cursor:
        return None
    try:
        raw = base64.urlsafe_b64decode(cursor + "==")
        if raw[:4] == _checksum(raw[4:]):
            return msgspec.json.decode(raw[4:], type=shape)
    except ValueError:
        pass
    raise InvalidInput("cursor is not valid: send the next_cursor of the page before, unchanged")


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(4)
