"""Secrets that stand in for a key for a while, so that no browser or link has to hold the key."""

from datetime import datetime, timedelta

from sqlalchemy import delete, insert

from tracewatch_common.access.secrets import hash_secret, new_secret
from tracewatch_common.access.tables import sessions
from tracewatch_common.database import Database

SIGN_IN_PATH = "/ui/sign-in"
LINK_LIFETIME = timedelta(minutes=15)
SESSION_LIFETIME = timedelta(days=14)


async def start(
    database: Database, key_hash: str, now: datetime, *, single_use: bool
) -> tuple[str, datetime]:
    """The new secret, and when it expires."""
    secret = new_secret()
    expires_at = now + (LINK_LIFETIME if single_use else SESSION_LIFETIME)
    async with database.write() as connection:
        await connection.execute(delete(sessions).where(sessions.c.expires_at <= now))
        await connection.execute(
            insert(sessions).values(
                secret_hash=hash_secret(secret),
                key_hash=key_hash,
                single_use=single_use,
                expires_at=expires_at,
            )
        )
    return secret, expires_at


async def end(database: Database, secret: str) -> None:
    async with database.write() as connection:
        await connection.execute(
            delete(sessions).where(sessions.c.secret_hash == hash_secret(secret))
        )
