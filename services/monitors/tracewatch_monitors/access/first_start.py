"""Gives a new installation its admin key and its first project."""

from datetime import datetime

from sqlalchemy import select

from tracewatch.api.v1.options_pb2 import SCOPE_ADMIN
from tracewatch_common.access.secrets import hash_secret
from tracewatch_common.access.tables import api_keys, projects
from tracewatch_common.database import Database, upsert
from tracewatch_common.errors import SetupError
from tracewatch_common.settings import Settings
from tracewatch_monitors.access.projects import add_project

# Fixed, so that a changed admin key replaces the old one instead of joining it.
OPERATOR_KEY_ID = "00000000-0000-4000-8000-000000000001"


async def prepare_access(database: Database, settings: Settings, now: datetime) -> None:
    async with database.write() as connection:
        if settings.admin_key is None:
            if not await connection.scalar(select(api_keys.c.id).limit(1)):
                raise SetupError("TRACEWATCH_ADMIN_KEY is not set, and there is no API key yet")
            return
        if settings.admin_key == settings.service_key:
            raise SetupError("TRACEWATCH_ADMIN_KEY and TRACEWATCH_SERVICE_KEY must differ")
        secret_hash = hash_secret(settings.admin_key.get_secret_value())
        holder = select(api_keys.c.id).where(api_keys.c.secret_hash == secret_hash)
        if await connection.scalar(holder) not in (None, OPERATOR_KEY_ID):
            raise SetupError("TRACEWATCH_ADMIN_KEY is another API key's secret: choose a new one")
        # This row's lock also keeps replicas that start together from adding a project each.
        await connection.execute(
            upsert(connection, api_keys)
            .values(
                id=OPERATOR_KEY_ID,
                name="Operator",
                secret_hash=secret_hash,
                scope=SCOPE_ADMIN,
                created_at=now,
            )
            .on_conflict_do_update(index_elements=["id"], set_={"secret_hash": secret_hash})
        )
        if not await connection.scalar(select(projects.c.id).limit(1)):
            await add_project(connection, settings.first_project, "", now)
