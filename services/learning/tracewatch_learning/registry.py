"""The registered monitors: their private words, and the marks that give them work or news."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Insert, delete, exists, func, literal, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.learning_pb2 import EraseTracesRequest, Erasure, RegisterMonitorRequest
from tracewatch_common.database import UtcDateTime, notify_on_commit, upsert
from tracewatch_common.errors import NotFound
from tracewatch_learning.tables import Row, draws, examples, features, monitors

# What a commit wakes in this replica. Other replicas find out by polling.
WORK = "work"
NEWS = "news"

# An erased trace's features give way to a marker, or a worker that had read the trace just before
# would store them again.
ERASED = "erased"
ERASURE_MEMORY = timedelta(minutes=10)
_EVERY_VERSION = Erasure(position=2**63 - 1)


@dataclass(frozen=True, slots=True)
class Agent:
    project_id: str
    name: str

    @property
    def key(self) -> str:
        """Short whatever the name, since every stored trace repeats it."""
        return hashlib.sha256(f"{self.project_id}/{self.name}".encode()).hexdigest()[:32]


def agent_of(monitor: Row) -> Agent:
    return Agent(monitor.project_id, monitor.agent_name)


async def register(
    connection: AsyncConnection,
    request: RegisterMonitorRequest,
    now: datetime,
    first_night: datetime,
) -> bool:
    """False if the monitor was registered already."""
    added = await connection.scalar(
        upsert(connection, monitors)
        .values(
            id=request.monitor_id,
            project_id=request.project_id,
            agent_name=request.agent_name,
            agent_key=Agent(request.project_id, request.agent_name).key,
            words=request.words.SerializeToString(),
            nightly_at=first_night,
            due_at=now,
        )
        .on_conflict_do_nothing()
        .returning(monitors.c.id)
    )
    notify_on_commit(connection, WORK)
    return added is not None


async def find_monitor(
    connection: AsyncConnection,
    monitor_id: str,
    *,
    project_id: str | None = None,
    lock: bool = False,
) -> Row:
    query = select(monitors).where(monitors.c.id == monitor_id)
    monitor = (await connection.execute(query.with_for_update() if lock else query)).first()
    if monitor is None or project_id not in (None, monitor.project_id):
        raise NotFound("Monitor not found")
    return monitor


async def change_monitor(connection: AsyncConnection, monitor_id: str, **values: object) -> None:
    await connection.execute(update(monitors).where(monitors.c.id == monitor_id).values(values))
    if "due_at" in values:
        notify_on_commit(connection, WORK)


async def announce(connection: AsyncConnection, monitor_id: str, **values: object) -> None:
    """Changes a monitor in a way that the monitors service must hear of."""
    await change_monitor(connection, monitor_id, sequence=monitors.c.sequence + 1, **values)
    notify_on_commit(connection, NEWS)


def due_by(now: datetime) -> ColumnElement[datetime]:
    """A `due_at` that asks for a worker without cutting short the wait after a failure."""
    return func.coalesce(monitors.c.due_at, literal(now, UtcDateTime))


async def request_relearning(connection: AsyncConnection, monitor_id: str, now: datetime) -> None:
    await change_monitor(
        connection,
        monitor_id,
        relearn_requests=monitors.c.relearn_requests + 1,
        relearn_at_traces=None,
        due_at=due_by(now),
    )


async def is_watched(connection: AsyncConnection, agent: Agent) -> bool:
    return bool(await connection.scalar(select(exists().where(monitors.c.agent_key == agent.key))))


async def forget(connection: AsyncConnection, monitor_ids: Sequence[str]) -> None:
    """An agent's features go with its last monitor, after which no erasure would reach them."""
    removed = await connection.scalars(
        delete(monitors).where(monitors.c.id.in_(monitor_ids)).returning(monitors.c.agent_key)
    )
    agent_keys = set(removed)
    watched = await connection.scalars(
        select(monitors.c.agent_key).where(monitors.c.agent_key.in_(agent_keys))
    )
    unwatched = agent_keys - set(watched)
    await connection.execute(delete(features).where(features.c.agent_key.in_(unwatched)))


async def erase_traces(
    connection: AsyncConnection, request: EraseTracesRequest, now: datetime
) -> None:
    """A judge that may have been learned from one of them is learned again without it."""
    found = await connection.execute(
        select(monitors.c.id, monitors.c.agent_key)
        .where(monitors.c.project_id == request.project_id)
        .order_by(monitors.c.id)
        .with_for_update()
    )
    agent_keys = {monitor.id: monitor.agent_key for monitor in found}
    erasures = {id_: request.erasures.get(id_, _EVERY_VERSION) for id_ in sorted(request.trace_ids)}
    for agent_key in sorted(set(agent_keys.values())):
        await _blank_features(connection, agent_key, erasures, now + ERASURE_MEMORY)
    by_monitors: dict[tuple[str, ...], list[str]] = {}
    for trace_id, erasure in erasures.items():
        by_monitors.setdefault(tuple(erasure.monitor_ids or agent_keys), []).append(trace_id)
    for monitor_ids, trace_ids in by_monitors.items():
        await _drop_examples(connection, monitor_ids, trace_ids, now)


async def _drop_examples(
    connection: AsyncConnection, monitor_ids: Sequence[str], trace_ids: Sequence[str], now: datetime
) -> None:
    await connection.execute(
        delete(draws).where(draws.c.monitor_id.in_(monitor_ids), draws.c.trace_id.in_(trace_ids))
    )
    taught = await connection.scalars(
        delete(examples)
        .where(examples.c.monitor_id.in_(monitor_ids), examples.c.trace_id.in_(trace_ids))
        .returning(examples.c.monitor_id)
    )
    for monitor_id in set(taught):
        await request_relearning(connection, monitor_id, now)


async def _blank_features(
    connection: AsyncConnection, agent_key: str, erasures: Mapping[str, Erasure], until: datetime
) -> None:
    marker = {"agent_key": agent_key, "expires_at": until, "edition": ERASED, "data": b""}
    if rows := [marker | {"trace_id": id_, "position": e.position} for id_, e in erasures.items()]:
        await connection.execute(overwrite_features(connection), rows)


def overwrite_features(connection: AsyncConnection) -> Insert:
    """Give it rows in the order of their ids, so that two writers cannot deadlock."""
    insert = upsert(connection, features)
    # An earlier version never overwrites a later one, be that a marker or a replacement.
    is_later = insert.excluded.position > features.c.position
    is_renewal = (insert.excluded.position == features.c.position) & (features.c.edition != ERASED)
    return insert.on_conflict_do_update(
        index_elements=features.primary_key,
        set_={column.name: column for column in insert.excluded},
        where=is_later | is_renewal,
    )
