"""Moves due traces from the inbox to ClickHouse, and only then into the feed.

Whatever interrupts a batch, its traces stay in the inbox. The rows it wrote are discarded by their
positions before the traces are loaded again under new ones, so each is counted exactly once.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import msgspec
from sqlalchemy import func, select

from tracewatch_analytics.loading import lease
from tracewatch_analytics.loading.batch import Item, build_rows, read_due
from tracewatch_analytics.loading.publishing import publish
from tracewatch_analytics.loading.removal import erase_rows, hide_rows, sweep_discards
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.storage import schema
from tracewatch_analytics.storage.space import free_space
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import discards, ledger
from tracewatch_analytics.traces.documents import read_documents
from tracewatch_common.background import Wakeup, repeating

# An insert costs about the same for one row as for hundreds, so under load batches are spaced out.
BATCH_INTERVAL_SECONDS = 0.4
# Ingest has stopped when nothing has been loaded for this long.
LULL_SECONDS = 5.0
# How soon a replica notices the work of one that died.
SHARED_IDLE_SECONDS = 2.0
IDLE_SECONDS = 60.0

_OUTLOOK = select(
    select(func.min(discards.c.due_at)).scalar_subquery(),
    select(func.min(ledger.c.due_at)).where(ledger.c.due_at.is_not(None)).scalar_subquery(),
)


class Loader:
    def __init__(
        self, stores: Stores, prices: PriceStore, name: str, on_published: Callable[[], None]
    ) -> None:
        """A restarted replica has the same `name`, and need not wait for its own lease to end."""
        self.wakeup = Wakeup()
        self._stores = stores
        self._prices = prices
        self._name = name
        self._on_published = on_published
        self._has_space_to_free = False

    async def work(self) -> None:
        started = time.monotonic()
        idle_seconds = await self.take_step()
        if not idle_seconds:
            self._has_space_to_free = True
            await asyncio.sleep(BATCH_INTERVAL_SECONDS - (time.monotonic() - started))
        elif not self._has_space_to_free:
            await self.wakeup.wait(idle_seconds)
        else:
            await self.wakeup.wait(min(idle_seconds, LULL_SECONDS))
            if time.monotonic() - started >= LULL_SECONDS:
                self._has_space_to_free = False
                await free_space(self._stores)

    async def take_step(self) -> float:
        """Does the next thing there is to do. With nothing to do, says how long that may last."""
        now = self._stores.now()
        async with self._stores.database.read() as connection:
            held = await lease.read_lease(connection)
            next_sweep_at, next_due_at = (await connection.execute(_OUTLOOK)).one()
            has_discards = next_sweep_at is not None and next_sweep_at <= now
            is_open = held.seal.head < held.seal.through
            is_due = next_due_at is not None and next_due_at <= now
            can_load = is_due and not is_open and not has_discards
            items = await read_due(connection, now, held.seal.head) if can_load else []

        if is_open:
            if held.holder != self._name and held.held_until > now:
                return BATCH_INTERVAL_SECONDS
            await self._abandon(held.seal)
        elif has_discards:
            await sweep_discards(self._stores)
        elif items:
            await self._load(items, lease.Seal(held.seal.head, items[-1].position))
        else:
            longest = SHARED_IDLE_SECONDS if self._stores.shared else IDLE_SECONDS
            waits = [(at - now) / 1e6 for at in (next_due_at, next_sweep_at) if at is not None]
            return min([longest, *waits])
        return 0

    async def _abandon(self, seal: lease.Seal) -> None:
        async with self._stores.database.write() as connection:
            if await lease.close(connection, seal):
                await lease.discard(connection, seal, self._stores.now())

    async def _load(self, items: Sequence[Item], seal: lease.Seal) -> None:
        database = self._stores.database
        async with database.write() as connection:
            if not await lease.claim(connection, seal, self._name, self._stores.now()):
                return
        try:
            async with repeating("The loader's lease", partial(self._renew, seal)):
                await self._write(items)
        except Exception:
            async with database.write() as connection:
                await lease.close(connection, seal)
                await lease.discard(connection, seal, self._stores.now())
            raise
        async with database.write() as connection:
            if await lease.close(connection, seal):
                await publish(connection, items, self._stores.now())
            else:
                # Another replica abandoned the batch, and may have swept before these rows landed.
                await lease.discard(connection, seal, self._stores.now())
        self._on_published()

    async def _renew(self, seal: lease.Seal) -> None:
        await asyncio.sleep(lease.LEASE_SECONDS / 3)
        await asyncio.shield(self._extend(seal))

    async def _extend(self, seal: lease.Seal) -> None:
        async with self._stores.database.write() as connection:
            await lease.renew(connection, seal, self._stores.now())

    async def _write(self, items: Sequence[Item]) -> None:
        clickhouse = self._stores.clickhouse
        revised = [
            (item.project_id, item.old_agent or "", item.old_position)
            for item in items
            if item.old_position and not item.is_erased
        ]
        stored = await read_documents(clickhouse, revised)
        rows = await asyncio.to_thread(build_rows, items, stored, await self._prices.book())

        if erased := [item for item in items if item.is_erased]:
            await erase_rows(self._stores, erased)
        # An old document stays until the batch is published, since another attempt would need it.
        replaced = [(old, old) for item in items if item.row and (old := item.old_position)]
        await _finish_all(
            clickhouse.insert(schema.DOCUMENTS.name, rows.documents),
            self._replace(schema.GENERATIONS, replaced, rows.generations),
            self._replace(schema.TOOL_CALLS, replaced, rows.tool_calls),
            self._replace(schema.SPAN_ERRORS, replaced, rows.span_errors),
        )
        # Last, so that whoever sees a trace's own row can see the rest.
        await self._replace(schema.TRACES, replaced, rows.traces)

    async def _replace(
        self, table: schema.Table, old: Sequence[tuple[int, int]], new: Sequence[msgspec.Struct]
    ) -> None:
        """The old rows go first, so that nothing ever counts twice."""
        await hide_rows(self._stores.clickhouse, [table], old)
        await self._stores.clickhouse.insert(table.name, new)


async def _finish_all(*writes: Awaitable[None]) -> None:
    """A failure is raised only once no write is in flight, or a sweep could miss its rows."""
    for outcome in await asyncio.gather(*writes, return_exceptions=True):
        if outcome is not None:
            raise outcome
