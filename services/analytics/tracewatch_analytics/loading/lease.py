"""The right to load one batch, held by one replica at a time.

A batch is sealed by claiming the positions after the feed's head. It ends in one of two ways, and
each is a conditional update of the same row, so only one can happen: its holder publishes it, or
someone abandons it and its positions are never used. The clock decides only when to abandon.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_analytics.storage.tables import discards, lease

LEASE_SECONDS = 6
# A server may finish an insert after its sender has died or given up, so one sweep is not enough.
LATER_SWEEPS_SECONDS = (10, 600)


class Seal(NamedTuple):
    """The positions after `head`, up to `through`. When the two are equal, no batch is open."""

    head: int
    through: int


class Lease(NamedTuple):
    seal: Seal
    holder: str
    held_until: int


async def read_lease(connection: AsyncConnection) -> Lease:
    row = (await connection.execute(select(lease))).one()
    return Lease(Seal(row.head, row.sealed_through), row.holder, row.held_until)


async def claim(connection: AsyncConnection, seal: Seal, holder: str, now: int) -> bool:
    """False when another batch was sealed since `seal.head` was read."""
    claimed = await connection.execute(
        update(lease)
        .where(_is(Seal(seal.head, seal.head)))
        .values(sealed_through=seal.through, holder=holder, held_until=_expiry(now))
    )
    return bool(claimed.rowcount)


async def renew(connection: AsyncConnection, seal: Seal, now: int) -> None:
    await connection.execute(update(lease).where(_is(seal)).values(held_until=_expiry(now)))


async def close(connection: AsyncConnection, seal: Seal) -> bool:
    """Moves the head past the batch. False when it was closed already."""
    closed = await connection.execute(update(lease).where(_is(seal)).values(head=seal.through))
    return bool(closed.rowcount)


async def discard(connection: AsyncConnection, seal: Seal, now: int) -> None:
    positions = {"first_position": seal.head + 1, "last_position": seal.through}
    times = [0, *(now + seconds * 10**6 for seconds in LATER_SWEEPS_SECONDS)]
    await connection.execute(insert(discards), [positions | {"due_at": at} for at in times])


def _is(seal: Seal) -> ColumnElement[bool]:
    return and_(lease.c.head == seal.head, lease.c.sealed_through == seal.through)


def _expiry(now: int) -> int:
    return now + LEASE_SECONDS * 10**6
