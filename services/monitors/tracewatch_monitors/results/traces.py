"""Gives traces the short keys under which every monitor files them."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.traces.v1.feed_pb2 import FeedEntry, TraceHeader
from tracewatch_monitors.store import bulk_upsert, hash_key
from tracewatch_monitors.tables import deployments, traces


class Trace(NamedTuple):
    key: int
    started_at: int
    deployment_key: int
    expires_at: int


_add_traces = bulk_upsert(
    traces,
    lambda insert: insert.on_conflict_do_update(
        index_elements=["project_id", "trace_id"],
        set_={"expires_at": insert.excluded.expires_at},
        where=traces.c.expires_at != insert.excluded.expires_at,
    ),
    without="key",
)
_add_deployments = bulk_upsert(deployments, lambda insert: insert.on_conflict_do_nothing())


async def register_traces(
    connection: AsyncConnection, project_id: str, headers: Collection[FeedEntry | TraceHeader]
) -> dict[str, Trace]:
    # Rows go in sorted, so that two writers cannot each hold one that the other waits for.
    expiry = {header.trace_id: header.expires_at.ToMicroseconds() for header in headers}
    await _add_traces(connection, sorted((project_id, *item) for item in expiry.items()))
    pairs = {(header.release, header.environment) for header in headers}
    deployment_keys = {pair: hash_key(project_id, *pair) for pair in pairs}
    await _add_deployments(
        connection, sorted((key, project_id, *pair) for pair, key in deployment_keys.items())
    )
    keys = await find_trace_keys(connection, project_id, expiry)
    return {
        header.trace_id: Trace(
            keys[header.trace_id],
            header.started_at.ToMicroseconds(),
            deployment_keys[header.release, header.environment],
            expiry[header.trace_id],
        )
        for header in headers
    }


async def find_trace_keys(
    connection: AsyncConnection, project_id: str, trace_ids: Collection[str]
) -> dict[str, int]:
    if not trace_ids:
        return {}
    found = await connection.execute(
        select(traces.c.trace_id, traces.c.key).where(
            traces.c.project_id == project_id, traces.c.trace_id.in_(trace_ids)
        )
    )
    return dict(found.all())
