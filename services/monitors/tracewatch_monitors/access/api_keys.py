from datetime import datetime
from typing import Any
from uuid import uuid4

from sqlalchemy import Row, delete, insert, select

from tracewatch.access.v1 import api_keys_pb2 as pb
from tracewatch.access.v1.api_keys_pb2_grpc import ApiKeyServiceServicer
from tracewatch.api.v1.options_pb2 import SCOPE_SERVICE
from tracewatch_common.access.callers import current_caller
from tracewatch_common.access.secrets import hash_secret, new_secret
from tracewatch_common.access.tables import api_keys
from tracewatch_common.clock import Clock, to_timestamp
from tracewatch_common.database import Database
from tracewatch_common.errors import Forbidden, InvalidInput, NotFound
from tracewatch_common.guard import Context
from tracewatch_monitors.access import sessions
from tracewatch_monitors.access.first_start import OPERATOR_KEY_ID
from tracewatch_monitors.access.listing import read_page


class ApiKeyServicer(ApiKeyServiceServicer):
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def CreateApiKey(
        self, request: pb.CreateApiKeyRequest, context: Context
    ) -> pb.CreateApiKeyResponse:
        if request.scope == SCOPE_SERVICE:
            raise InvalidInput("scope must be ingest, read or admin")
        if not request.project_id and current_caller.get().project_id is not None:
            raise Forbidden("A key that is limited to one project must give that project_id")
        secret = new_secret()
        statement = insert(api_keys).values(
            id=str(uuid4()),
            name=request.name,
            secret_hash=hash_secret(secret),
            scope=request.scope,
            project_id=request.project_id or None,
            created_at=self._clock(),
        )
        async with self._database.write() as connection:
            added = await connection.execute(statement.returning(api_keys))
        return pb.CreateApiKeyResponse(api_key=_to_message(added.one()), key=secret)

    async def ListApiKeys(
        self, request: pb.ListApiKeysRequest, context: Context
    ) -> pb.ListApiKeysResponse:
        rows, next_cursor = await read_page(self._database, api_keys.c.project_id, request)
        return pb.ListApiKeysResponse(api_keys=map(_to_message, rows), next_cursor=next_cursor)

    async def GetCurrentApiKey(
        self, request: pb.GetCurrentApiKeyRequest, context: Context
    ) -> pb.GetCurrentApiKeyResponse:
        key = await self._find(current_caller.get().api_key_id)
        return pb.GetCurrentApiKeyResponse(api_key=_to_message(key))

    async def RevokeApiKey(
        self, request: pb.RevokeApiKeyRequest, context: Context
    ) -> pb.RevokeApiKeyResponse:
        key = await self._find(request.api_key_id)
        if key.id == OPERATOR_KEY_ID:
            raise InvalidInput(
                "The operator's key would return at the next start: replace it by changing "
                "TRACEWATCH_ADMIN_KEY, or by deleting admin.key in the data directory"
            )
        async with self._database.write() as connection:
            await connection.execute(delete(api_keys).where(api_keys.c.id == key.id))
        return pb.RevokeApiKeyResponse()

    async def CreateSignInLink(
        self, request: pb.CreateSignInLinkRequest, context: Context
    ) -> pb.CreateSignInLinkResponse:
        token, expires_at = await self._start_session(single_use=True)
        return pb.CreateSignInLinkResponse(
            path=f"{sessions.SIGN_IN_PATH}#{token}", expires_at=to_timestamp(expires_at)
        )

    async def CreateSession(
        self, request: pb.CreateSessionRequest, context: Context
    ) -> pb.CreateSessionResponse:
        secret, expires_at = await self._start_session(single_use=False)
        return pb.CreateSessionResponse(secret=secret, expires_at=to_timestamp(expires_at))

    async def EndSession(
        self, request: pb.EndSessionRequest, context: Context
    ) -> pb.EndSessionResponse:
        await sessions.end(self._database, request.secret)
        return pb.EndSessionResponse()

    async def _start_session(self, *, single_use: bool) -> tuple[str, datetime]:
        caller = current_caller.get()
        if caller.is_session:
            # Or a stolen cookie would outlast its sign-out and its expiry.
            raise Forbidden("A session cannot start another: use an API key")
        key = await self._find(caller.api_key_id)
        return await sessions.start(
            self._database, key.secret_hash, self._clock(), single_use=single_use
        )

    async def _find(self, key_id: str) -> Row[*tuple[Any, ...]]:
        async with self._database.read() as connection:
            found = await connection.execute(select(api_keys).where(api_keys.c.id == key_id))
        key = found.first()
        if key is None or not current_caller.get().can_open(key.project_id):
            raise NotFound("API key not found")
        return key


def _to_message(row: Row[*tuple[Any, ...]]) -> pb.ApiKey:
    return pb.ApiKey(
        id=row.id,
        name=row.name,
        scope=row.scope,
        project_id=row.project_id,
        created_at=to_timestamp(row.created_at),
    )
