"""Describes traces by id without reading their documents, unless they are still in the inbox."""

import asyncio
from collections.abc import Sequence

from sqlalchemy import select

from tracewatch.traces.v1.feed_pb2 import TraceHeader
from tracewatch_analytics.conversation.previews import previews_in
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import feed
from tracewatch_analytics.traces.documents import Found, Located, fetch, locate, read_previews
from tracewatch_analytics.traces.trace import decode_document, shorten
from tracewatch_common.clock import to_microseconds


async def read_headers(
    stores: Stores, project_id: str, trace_ids: Sequence[str]
) -> list[TraceHeader]:
    located = await locate(stores, project_id, trace_ids)
    headers = await _from_feed(stores, project_id, located)
    if others := [where for where in located if where.trace_id not in headers]:
        for found in await fetch(stores, project_id, others):
            headers[found.where.trace_id] = await asyncio.to_thread(_from_document, found)
    described = [where for where in located if where.trace_id in headers]
    for where in described:
        expiry = stores.settings.content_expiry(where.received_at)
        headers[where.trace_id].expires_at.FromMicroseconds(expiry)
    return [headers[where.trace_id] for where in described]


async def _from_feed(
    stores: Stores, project_id: str, located: Sequence[Located]
) -> dict[str, TraceHeader]:
    agents = {where.position: where.agent_name or "" for where in located if where.position}
    addresses = [(project_id, agent, position) for position, agent in agents.items()]
    previews = await read_previews(stores.clickhouse, addresses)
    async with stores.database.read() as connection:
        rows = await connection.execute(select(feed).where(feed.c.position.in_(list(previews))))
    headers = {}
    for row in rows:
        header = headers[row.trace_id] = TraceHeader(
            trace_id=row.trace_id,
            agent_name=agents[row.position],
            position=row.position,
            release=row.release,
            environment=row.environment,
            input_preview=previews[row.position][0],
            output_preview=previews[row.position][1],
        )
        header.started_at.FromMicroseconds(row.started_at)
    return headers


def _from_document(found: Found) -> TraceHeader:
    trace = decode_document(found.document)
    asked, answered = previews_in(found.document)
    header = TraceHeader(
        trace_id=trace.id,
        agent_name=trace.name,
        position=found.where.position or 0,
        release=shorten(trace.release),
        environment=shorten(trace.environment),
        input_preview=asked,
        output_preview=answered,
    )
    header.started_at.FromMicroseconds(to_microseconds(trace.started_at))
    return header
