"""A project's board: its groups of monitors, and the order of the cards."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field
from uuid import uuid4

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.monitors.v1 import board_pb2 as pb
from tracewatch.monitors.v1.board_pb2_grpc import BoardServiceServicer
from tracewatch_common.database import upsert
from tracewatch_common.errors import NotFound, StaleWrite
from tracewatch_common.guard import Context
from tracewatch_monitors.monitors.lookup import monitors_of
from tracewatch_monitors.store import Store, Write
from tracewatch_monitors.tables import boards, monitors


@dataclass
class Group:
    id: str
    name: str
    monitor_ids: list[str]


@dataclass
class Board:
    project_id: str
    version: int = 0
    groups: list[Group] = field(default_factory=list)
    monitor_order: list[str] = field(default_factory=list)

    @property
    def etag(self) -> str:
        return f'"{self.version}"'

    def group(self, group_id: str) -> Group:
        for group in self.groups:
            if group.id == group_id:
                return group
        raise NotFound("group_id is not a group on this project's board")

    def groups_holding(self, monitor_id: str) -> list[str]:
        return [group.id for group in self.groups if monitor_id in group.monitor_ids]

    def matches(self, if_match: str) -> bool:
        # A proxy that compresses the board weakens its ETag.
        tags = {tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")}
        return not tags.isdisjoint(["*", str(self.version)])


class BoardServicer(BoardServiceServicer):
    def __init__(self, store: Store) -> None:
        self._store = store

    async def GetBoard(self, request: pb.GetBoardRequest, context: Context) -> pb.GetBoardResponse:
        async with self._store.read() as connection:
            board = await read_board(connection, request.project_id)
        return pb.GetBoardResponse(
            groups=_group_messages(board), monitor_order=board.monitor_order, etag=board.etag
        )

    async def ReplaceBoard(
        self, request: pb.ReplaceBoardRequest, context: Context
    ) -> pb.ReplaceBoardResponse:
        async with self._store.write() as write:
            board = await _replace_board(write, request)
        return pb.ReplaceBoardResponse(
            groups=_group_messages(board), monitor_order=board.monitor_order, etag=board.etag
        )


async def read_board(connection: AsyncConnection, project_id: str) -> Board:
    found = await connection.execute(select(boards).where(boards.c.project_id == project_id))
    if (row := found.first()) is None:
        return Board(project_id)
    groups = [Group(**group) for group in row.groups]
    return Board(project_id, row.version, groups, row.monitor_order)


async def put_in_group(write: Write, project_id: str, group_id: str, monitor_id: str) -> None:
    board = await _lock_board(write, project_id)
    board.group(group_id).monitor_ids.append(monitor_id)
    await _save_board(write, board)


async def take_off_board(write: Write, project_id: str, monitor_id: str) -> None:
    board = await _lock_board(write, project_id)
    lists = [board.monitor_order, *(group.monitor_ids for group in board.groups)]
    if holding := [ids for ids in lists if monitor_id in ids]:
        for ids in holding:
            ids.remove(monitor_id)
        await _save_board(write, board)


async def _replace_board(write: Write, request: pb.ReplaceBoardRequest) -> Board:
    board = await _lock_board(write, request.project_id)
    if request.if_match and not board.matches(request.if_match):
        raise StaleWrite("The board has changed since it was read: read it again")
    live_ids = monitors_of(request.project_id).with_only_columns(monitors.c.id)
    live = set(await write.connection.scalars(live_ids))
    unclaimed = {group.id for group in board.groups}
    board.groups = []
    for group in request.groups:
        group_id = group.id if group.id in unclaimed else str(uuid4())
        unclaimed.discard(group_id)
        board.groups.append(Group(group_id, group.name, _only(live, group.monitor_ids)))
    board.monitor_order = _only(live, request.monitor_order)
    await _save_board(write, board)
    return board


async def _lock_board(write: Write, project_id: str) -> Board:
    """Lock the board before any monitor. An unsaved one gets a row that reads the same as none."""
    await write.connection.execute(
        upsert(write.connection, boards)
        .values(asdict(Board(project_id)))
        .on_conflict_do_update(index_elements=["project_id"], set_={"version": boards.c.version})
    )
    return await read_board(write.connection, project_id)


async def _save_board(write: Write, board: Board) -> None:
    board.version += 1
    await write.connection.execute(
        update(boards).where(boards.c.project_id == board.project_id).values(asdict(board))
    )


def _only(live: Collection[str], monitor_ids: Iterable[str]) -> list[str]:
    return [monitor_id for monitor_id in dict.fromkeys(monitor_ids) if monitor_id in live]


def _group_messages(board: Board) -> list[pb.Group]:
    return [pb.Group(**vars(group)) for group in board.groups]
