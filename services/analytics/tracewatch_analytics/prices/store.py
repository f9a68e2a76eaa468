"""Prices are kept in SQL, so that every replica charges the same."""

import asyncio
import logging
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from sqlalchemy import delete, select

from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.tariffs import Rate
from tracewatch_analytics.storage.tables import own_prices, price_lists
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database, upsert
from tracewatch_common.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from tracewatch_analytics.prices.public_list import PublicList

logger = logging.getLogger(__name__)

PUBLIC = "public"
# How long a change made through another replica can go unnoticed.
TRUSTED_FOR = timedelta(seconds=2)


class PriceStore:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._reading = asyncio.Lock()
        self._book: PriceBook | None = None
        self._read_at: datetime | None = None
        self._download_seen: datetime | None = None

    async def book(self) -> PriceBook:
        async with self._reading:
            now = self._clock()
            if not (self._book and self._read_at and abs(now - self._read_at) < TRUSTED_FOR):
                self._book, self._read_at = await self._read(self._book), now
            return self._book

    async def set_own(self, model: str, rate: Rate) -> None:
        values = {
            "input": rate.input,
            "output": rate.output,
            "cache_read": rate.cache_read,
            "cache_write": rate.cache_write,
            "updated_at": self._clock(),
        }
        async with self._database.write() as connection:
            await connection.execute(
                upsert(connection, own_prices)
                .values(model=model, **values)
                .on_conflict_do_update(index_elements=["model"], set_=values)
            )
        await self._expire()

    async def remove_own(self, model: str) -> None:
        async with self._database.write() as connection:
            gone = await connection.execute(delete(own_prices).where(own_prices.c.model == model))
        if not gone.rowcount:
            raise NotFound(f"No price of your own is set for {model}")
        await self._expire()

    async def replace_public(self, content: bytes) -> None:
        """Models that `content` does not list keep the prices that they have."""
        await asyncio.to_thread(_parse, content, self._clock())
        async with self._database.write() as connection:
            if older := await connection.scalar(select(price_lists.c.content).with_for_update()):
                content = await asyncio.to_thread(_combine, older, content, self._clock())
            values = {"content": content, "fetched_at": self._clock()}
            await connection.execute(
                upsert(connection, price_lists)
                .values(name=PUBLIC, **values)
                .on_conflict_do_update(index_elements=["name"], set_=values)
            )
        await self._expire()

    async def _expire(self) -> None:
        async with self._reading:
            self._read_at = None

    async def _read(self, held: PriceBook | None) -> PriceBook:
        unseen = select(price_lists.c.content, price_lists.c.fetched_at).where(
            price_lists.c.fetched_at.is_distinct_from(self._download_seen)
        )
        async with self._database.read() as connection:
            download = (await connection.execute(unseen)).first()
            own = {
                row.model: Rate(row.input, row.output, row.cache_read, row.cache_write)
                for row in await connection.execute(select(own_prices))
            }
        if download:
            public = await asyncio.to_thread(_load_stored, *download)
            self._download_seen = download.fetched_at
            return PriceBook(public, own)
        if held is None:
            return PriceBook(await asyncio.to_thread(_load_bundled), own)
        return held if held.own == own else PriceBook(held.public, own)


def _load_bundled() -> "PublicList":
    from tracewatch_analytics.prices.public_list import PublicList

    return PublicList.bundled()


def _parse(content: bytes, fetched_at: datetime) -> "PublicList":
    from tracewatch_analytics.prices.public_list import PublicList

    return PublicList.parse(content, fetched_at)


def _combine(older: bytes, newer: bytes, now: datetime) -> bytes:
    from tracewatch_analytics.prices.public_list import combine

    return combine(older, newer) if _load_stored(older, now).downloaded else newer


def _load_stored(content: bytes, fetched_at: datetime) -> "PublicList":
    try:
        return _parse(content, fetched_at)
    except InvalidInput:
        # An upgrade may have changed the format, and ingest must not wait for a new download.
        logger.warning("The downloaded prices cannot be read; run `tracewatch prices update`")
        return _load_bundled()
