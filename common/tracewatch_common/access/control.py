"""Turns a credential into a caller, and decides which projects that caller can open."""

import time
from typing import NamedTuple

from sqlalchemy import delete, false, select

from tracewatch.api.v1.options_pb2 import SCOPE_SERVICE, Scope
from tracewatch_common.access.callers import Caller, Surface
from tracewatch_common.access.secrets import hash_secret
from tracewatch_common.access.tables import api_keys, projects, sessions
from tracewatch_common.clock import utc_now
from tracewatch_common.database import Database
from tracewatch_common.errors import NotFound, Unauthenticated

# How long a revoked key can outlive its row. The promise to users is 5 seconds.
KEY_CACHE_SECONDS = 2.0


class _KnownKey(NamedTuple):
    id: str
    scope: Scope.ValueType
    project_id: str | None
    is_session: bool
    read_at: float


class AccessControl:
    """Caches only what exists, so a new key or project works at once on every service."""

    def __init__(self, database: Database, service_key: str) -> None:
        self.database = database
        self._service_hash = hash_secret(service_key)
        self._keys: dict[str, _KnownKey] = {}
        self._project_ids: set[str] = set()

    async def authenticate(self, authorization: str, surface: Surface) -> Caller:
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise Unauthenticated("Send an API key as 'Authorization: Bearer KEY'")
        secret_hash = hash_secret(secret.strip())
        if secret_hash == self._service_hash:
            return Caller("", SCOPE_SERVICE, None, "system")
        key = self._keys.get(secret_hash)
        if key is None or time.monotonic() - key.read_at > KEY_CACHE_SECONDS:
            key = await self._read_key(secret_hash)
        return Caller(key.id, key.scope, key.project_id, surface, key.is_session)

    async def require_project(self, caller: Caller, project_id: str) -> None:
        """Another project's id is refused exactly as an unknown one is."""
        if not (caller.can_open(project_id) and await self._project_exists(project_id)):
            raise NotFound("Project not found")

    async def _read_key(self, secret_hash: str) -> _KnownKey:
        read_at = time.monotonic()
        own = select(api_keys, false().label("single_use")).where(
            api_keys.c.secret_hash == secret_hash
        )
        stood_for = (
            select(api_keys, sessions.c.single_use)
            .join(sessions, sessions.c.key_hash == api_keys.c.secret_hash)
            .where(sessions.c.secret_hash == secret_hash, sessions.c.expires_at > utc_now())
        )
        async with self.database.read() as connection:
            row = (await connection.execute(own.union_all(stood_for))).first()
        if row is None or (row.single_use and not await self._spend(secret_hash)):
            raise Unauthenticated("The API key is unknown or was revoked")
        is_session = row.secret_hash != secret_hash and not row.single_use
        key = _KnownKey(row.id, row.scope, row.project_id, is_session, read_at)
        if not row.single_use:
            oldest = read_at - KEY_CACHE_SECONDS
            fresh = {each: known for each, known in self._keys.items() if known.read_at > oldest}
            self._keys = fresh | {secret_hash: key}
        return key

    async def _spend(self, secret_hash: str) -> bool:
        """True for only one of the callers that present a single-use token."""
        spend = delete(sessions).where(sessions.c.secret_hash == secret_hash)
        async with self.database.write() as connection:
            return bool((await connection.execute(spend)).rowcount)

    async def _project_exists(self, project_id: str) -> bool:
        # An id read from a trace's body may hold what no database accepts, such as NUL.
        if project_id not in self._project_ids and project_id.isprintable():
            async with self.database.read() as connection:
                if await connection.scalar(select(1).where(projects.c.id == project_id)):
                    self._project_ids.add(project_id)
        return project_id in self._project_ids
