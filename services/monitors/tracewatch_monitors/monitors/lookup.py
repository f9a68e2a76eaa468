"""Finds monitors. Whoever changes a monitor's results, corrections or issues locks it first."""

from typing import Protocol

from sqlalchemy import Select, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_common.errors import NotFound
from tracewatch_monitors.store import AnyRow, Write
from tracewatch_monitors.tables import monitors

LIVE = monitors.c.purge_at.is_(None)


class NamesMonitor(Protocol):
    @property
    def project_id(self) -> str: ...

    @property
    def monitor_id(self) -> str: ...


async def find_monitor(connection: AsyncConnection, request: NamesMonitor) -> AnyRow:
    return await _one(connection, _named_by(request))


async def lock_monitor(write: Write, request: NamesMonitor) -> AnyRow:
    return await _one(write.connection, _named_by(request).with_for_update())


def monitors_of(project_id: str, agent_name: str | None = None) -> Select[*tuple[object, ...]]:
    """Oldest first, which is also the order in which to lock several."""
    query = select(monitors).where(monitors.c.project_id == project_id, LIVE)
    if agent_name is not None:
        query = query.where(monitors.c.agent_name == agent_name)
    return query.order_by(monitors.c.key)


def _named_by(request: NamesMonitor) -> Select[*tuple[object, ...]]:
    return monitors_of(request.project_id).where(monitors.c.id == request.monitor_id)


async def _one(connection: AsyncConnection, query: Select[*tuple[object, ...]]) -> AnyRow:
    monitor = (await connection.execute(query)).first()
    if monitor is None:
        raise NotFound("Monitor not found")
    return monitor
