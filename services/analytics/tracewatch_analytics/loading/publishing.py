"""Records a batch that is in ClickHouse: in the feed, the ledger and the lifetime counts."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import and_, bindparam, case, delete, insert, null, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.traces.v1.feed_pb2 import (
    FEED_ENTRY_KIND_ERASURE,
    FEED_ENTRY_KIND_FIRST,
    FEED_ENTRY_KIND_REVISION,
)
from tracewatch_analytics.loading.batch import Item
from tracewatch_analytics.storage.bulk import chunks
from tracewatch_analytics.storage.tables import TraceState, agents, discards, feed, inbox, ledger
from tracewatch_common.bulk import Bulk
from tracewatch_common.database import upsert

# A trace that cannot be loaded stays in the inbox, where a later release may be able to read it.
SET_ASIDE_SECONDS = 3600

Agent = tuple[str, str]


class Entry(NamedTuple):
    """A row of the feed, but for its agent."""

    position: int
    kind: int
    trace_id: str
    started_at: int
    received_at: int
    release: str = ""
    environment: str = ""


class _Loaded(NamedTuple):
    of_project: str
    of_trace: str
    loaded_size: int
    loaded_state: int
    spans_in_all: int
    size_in_all: int
    position: int | None
    agent_name: str | None


_IS_THE_TRACE = and_(
    ledger.c.project_id == bindparam("of_project"), ledger.c.trace_id == bindparam("of_trace")
)
# Spans or an erasure may have come since the batch was read; then the trace stays due.
_IS_UP_TO_DATE = and_(
    ledger.c.waiting_size == bindparam("loaded_size"), ledger.c.state == bindparam("loaded_state")
)
_MARK_LOADED = (
    update(ledger)
    .where(_IS_THE_TRACE)
    .values(
        due_at=case((_IS_UP_TO_DATE, null()), else_=ledger.c.due_at),
        waiting_size=ledger.c.waiting_size - bindparam("loaded_size"),
        # Until now they counted repeats, which would soon make a trace look full.
        span_count=case((_IS_UP_TO_DATE, bindparam("spans_in_all")), else_=ledger.c.span_count),
        size=case((_IS_UP_TO_DATE, bindparam("size_in_all")), else_=ledger.c.size),
    )
)
_update_ledger = Bulk(lambda _: _MARK_LOADED, _Loaded._fields)
_add_to_feed = Bulk(lambda _: insert(feed), (*Entry._fields, "agent_id"))


async def publish(connection: AsyncConnection, items: Sequence[Item], now: int) -> None:
    loaded = [item for item in items if not item.set_aside]
    if loaded:
        await _extend_feed(connection, loaded, now)
        await _forget_replaced(connection, loaded)
        await _mark_loaded(connection, loaded)
    for item in items:
        if item.set_aside:
            await connection.execute(
                update(ledger)
                .where(_IS_THE_TRACE, ledger.c.state != TraceState.ERASED)
                .values(due_at=now + SET_ASIDE_SECONDS * 10**6),
                {"of_project": item.project_id, "of_trace": item.trace_id},
            )


async def _extend_feed(connection: AsyncConnection, items: Sequence[Item], now: int) -> None:
    entries: dict[Agent, list[Entry]] = {}
    gained: Counter[Agent] = Counter()
    for item in items:
        new_agent = item.row.agent_name if item.row else None
        if item.replaced_position and item.old_agent is not None and item.old_agent != new_agent:
            agent = (item.project_id, item.old_agent)
            entries.setdefault(agent, []).append(_erasure_entry(item, now))
            gained[agent] -= 1
        if new_agent is not None:
            agent = (item.project_id, new_agent)
            entries.setdefault(agent, []).append(_version_entry(item))
            gained[agent] += item.old_agent != new_agent
    if not entries:
        return

    statement = upsert(connection, agents)
    statement = statement.on_conflict_do_update(
        index_elements=["project_id", "name"],
        set_={
            "lifetime_traces": agents.c.lifetime_traces + statement.excluded.lifetime_traces,
            "position": statement.excluded.position,
        },
    )
    moved = await connection.execute(
        statement.returning(agents.c.project_id, agents.c.name, agents.c.id),
        [
            {
                "project_id": project_id,
                "name": name,
                "lifetime_traces": gained[project_id, name],
                "position": own[-1].position,
            }
            for (project_id, name), own in entries.items()
        ],
    )
    rows = [
        (*entry, agent_id)
        for project_id, name, agent_id in moved.all()
        if name  # A trace that names no agent is never judged.
        for entry in entries[project_id, name]
    ]
    await _add_to_feed(connection, rows)


def _version_entry(item: Item) -> Entry:
    row = item.row
    assert row is not None
    kind = FEED_ENTRY_KIND_REVISION if item.old_position else FEED_ENTRY_KIND_FIRST
    times = row.started_at_us, item.received_at
    return Entry(item.position, kind, item.trace_id, *times, row.release, row.environment)


def _erasure_entry(item: Item, now: int) -> Entry:
    return Entry(item.position - 1, FEED_ENTRY_KIND_ERASURE, item.trace_id, item.received_at, now)


async def _forget_replaced(connection: AsyncConnection, items: Sequence[Item]) -> None:
    replaced = [item.replaced_position for item in items if item.replaced_position]
    if replaced:
        await connection.execute(delete(feed).where(feed.c.position.in_(replaced)))
        await connection.execute(
            insert(discards), [{"first_position": old, "last_position": old} for old in replaced]
        )


async def _mark_loaded(connection: AsyncConnection, items: Sequence[Item]) -> None:
    in_lock_order = sorted(map(_loaded, items))
    await _update_ledger(connection, in_lock_order)
    for some in chunks([piece.id for item in items for piece in item.pieces]):
        await connection.execute(delete(inbox).where(inbox.c.id.in_(some)))


def _loaded(item: Item) -> _Loaded:
    position, agent_name = item.old_position, item.old_agent
    if item.row:
        position, agent_name = item.position, item.row.agent_name
    elif item.is_erased:
        position = agent_name = None
    as_read = item.project_id, item.trace_id, item.waiting_size, item.state
    return _Loaded(*as_read, item.span_count, item.size, position, agent_name)
