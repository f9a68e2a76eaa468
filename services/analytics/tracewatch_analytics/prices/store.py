"""Prices are kept in SQL, so that every replica charges the same."""

import asyncio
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
        values = {"content": content, "fetched_at": self._clock()}
        try:
            await asyncio.to_thread(_load_public, content, self._clock())
        except (ValueError, RecursionError) as error:
            reason = str(error).partition("\n")[0]
            raise InvalidInput(f"That is not a genai-prices list: {reason}") from None
        async with self._database.write() as connection:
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
        public = held.public if held else None
        newer = select(price_lists.c.content, price_lists.c.fetched_at)
        if public is not None and public.downloaded:
            newer = newer.where(price_lists.c.fetched_at != public.fetched_at)
        async with self._database.read() as connection:
            downloaded = (await connection.execute(newer)).first()
            own = {
                row.model: Rate(row.input, row.output, row.cache_read, row.cache_write)
                for row in await connection.execute(select(own_prices))
            }
        if downloaded or public is None:
            public = await asyncio.to_thread(_load_public, *(downloaded or ()))
        if held and held.public is public and held.own == own:
            return held
        return PriceBook(public, own)


def _load_public(content: bytes = b"", fetched_at: datetime | None = None) -> "PublicList":
    from tracewatch_analytics.prices.public_list import PublicList

    return PublicList.parse(content, fetched_at) if fetched_at else PublicList.bundled()
