from datetime import datetime
from typing import Any
from uuid import uuid4

from sqlalchemy import Row, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.access.v1 import projects_pb2 as pb
from tracewatch.access.v1.projects_pb2_grpc import ProjectServiceServicer
from tracewatch_common.access.callers import current_caller
from tracewatch_common.access.tables import projects
from tracewatch_common.clock import Clock, to_timestamp
from tracewatch_common.database import Database
from tracewatch_common.errors import Forbidden, InvalidInput
from tracewatch_common.guard import Context
from tracewatch_monitors.access.listing import read_page


class ProjectServicer(ProjectServiceServicer):
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def CreateProject(
        self, request: pb.CreateProjectRequest, context: Context
    ) -> pb.CreateProjectResponse:
        if current_caller.get().project_id is not None:
            raise Forbidden("A key that is limited to one project cannot create another")
        async with self._database.write() as connection:
            row = await add_project(connection, request.name, request.description, self._clock())
        return pb.CreateProjectResponse(project=_to_message(row))

    async def ListProjects(
        self, request: pb.ListProjectsRequest, context: Context
    ) -> pb.ListProjectsResponse:
        rows, next_cursor = await read_page(self._database, projects.c.id, request)
        return pb.ListProjectsResponse(projects=map(_to_message, rows), next_cursor=next_cursor)

    async def GetProject(
        self, request: pb.GetProjectRequest, context: Context
    ) -> pb.GetProjectResponse:
        async with self._database.read() as connection:
            found = await connection.execute(
                select(projects).where(projects.c.id == request.project_id)
            )
        return pb.GetProjectResponse(project=_to_message(found.one()))

    async def UpdateProject(
        self, request: pb.UpdateProjectRequest, context: Context
    ) -> pb.UpdateProjectResponse:
        changes = {field.name: value for field, value in request.ListFields()}
        project_id = changes.pop("project_id")
        if changes.get("name") == "":
            raise InvalidInput("name must not be empty")
        async with self._database.write() as connection:
            changed = await connection.execute(
                update(projects)
                .where(projects.c.id == project_id)
                .values(**changes, updated_at=self._clock())
                .returning(projects)
            )
        return pb.UpdateProjectResponse(project=_to_message(changed.one()))


async def add_project(
    connection: AsyncConnection, name: str, description: str, now: datetime
) -> Row[*tuple[Any, ...]]:
    added = await connection.execute(
        insert(projects)
        .values(id=str(uuid4()), name=name, description=description, created_at=now, updated_at=now)
        .returning(projects)
    )
    return added.one()


def _to_message(row: Row[*tuple[Any, ...]]) -> pb.Project:
    return pb.Project(
        id=row.id,
        name=row.name,
        description=row.description,
        created_at=to_timestamp(row.created_at),
        updated_at=to_timestamp(row.updated_at),
    )
