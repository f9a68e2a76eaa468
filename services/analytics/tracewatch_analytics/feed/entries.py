"""Reads the feed."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Row, Select, and_, func, literal, select

from tracewatch.traces.v1 import feed_pb2 as pb
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import agents, feed, lease

MAX_PAGE_ENTRIES = 2000
MAX_SAMPLE_ENTRIES = 20_000
# Counting further would make reading a long feed quadratic.
MAX_COUNTED_REMAINING = 100_000
# Knuth's multiplicative hash: any run of positions is spread evenly, and always the same way.
_SHUFFLED = feed.c.position % 2**30 * literal(2654435761, BigInteger) % literal(2**32, BigInteger)


async def read_page(stores: Stores, request: pb.ReadFeedRequest) -> pb.ReadFeedResponse:
    limit = request.limit if 0 < request.limit < MAX_PAGE_ENTRIES else MAX_PAGE_ENTRIES
    retained = _retained(stores, request.project_id, request.agent_name)
    page = select(feed).where(retained, feed.c.position > request.after_position)
    remaining = 0
    async with stores.database.read() as connection:
        head = (await connection.execute(select(lease.c.head))).scalar_one()
        rows = (await connection.execute(page.order_by(feed.c.position).limit(limit))).all()
        if len(rows) == limit:
            later = select(feed.c.position).where(retained, feed.c.position > rows[-1].position)
            counted = await connection.execute(_count(later.limit(MAX_COUNTED_REMAINING)))
            remaining = counted.scalar_one()
    return pb.ReadFeedResponse(
        entries=[_entry(stores, row) for row in rows],
        next_position=rows[-1].position if remaining else head,
        head_position=head,
        remaining=remaining,
    )


async def read_sample(stores: Stores, request: pb.SampleFeedRequest) -> pb.SampleFeedResponse:
    traces = select(feed.c.position).where(
        _retained(stores, request.project_id, request.agent_name),
        feed.c.kind != pb.FEED_ENTRY_KIND_ERASURE,
    )
    picked = traces.order_by(_SHUFFLED).limit(min(max(request.size, 0), MAX_SAMPLE_ENTRIES))
    sample = select(feed).where(feed.c.position.in_(picked.correlate(None)))
    async with stores.database.read() as connection:
        count = (await connection.execute(_count(traces))).scalar_one()
        rows = (await connection.execute(sample.order_by(feed.c.position))).all()
    return pb.SampleFeedResponse(entries=[_entry(stores, r) for r in rows], retained_count=count)


async def read_moved_agents(stores: Stores, after_position: int) -> pb.WaitForFeedResponse:
    moved = select(agents).where(agents.c.position > after_position, agents.c.name != "")
    async with stores.database.read() as connection:
        head = (await connection.execute(select(lease.c.head))).scalar_one()
        rows = (await connection.execute(moved)).all() if head > after_position else []
    return pb.WaitForFeedResponse(
        agents=[
            pb.AgentHead(project_id=row.project_id, agent_name=row.name, position=row.position)
            for row in rows
        ],
        head_position=head,
    )


def _retained(stores: Stores, project_id: str, agent_name: str) -> ColumnElement[bool]:
    agent = select(agents.c.id).where(
        agents.c.project_id == project_id, agents.c.name == agent_name
    )
    return and_(
        feed.c.agent_id == agent.scalar_subquery(), feed.c.received_at > stores.content_cutoff()
    )


def _count(query: Select[int]) -> Select[int]:
    return select(func.count()).select_from(query.subquery())


def _entry(stores: Stores, row: Row[*tuple[Any, ...]]) -> pb.FeedEntry:
    entry = pb.FeedEntry(
        position=row.position,
        kind=row.kind,
        trace_id=row.trace_id,
        release=row.release,
        environment=row.environment,
    )
    entry.started_at.FromMicroseconds(row.started_at)
    entry.received_at.FromMicroseconds(row.received_at)
    entry.expires_at.FromMicroseconds(stores.settings.content_expiry(row.received_at))
    return entry
