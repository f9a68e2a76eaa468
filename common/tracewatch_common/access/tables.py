from contextlib import AbstractAsyncContextManager
from pathlib import Path

from sqlalchemy import Boolean, Column, ForeignKey, Integer, MetaData, Table, Text

from tracewatch_common.database import Database, UtcDateTime, open_database
from tracewatch_common.settings import Settings

metadata = MetaData()

projects = Table(
    "projects",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("description", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("updated_at", UtcDateTime, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("secret_hash", Text, nullable=False, unique=True),
    Column("scope", Integer, nullable=False),
    Column("project_id", Text, ForeignKey("projects.id")),
    Column("created_at", UtcDateTime, nullable=False),
)

# Stand-ins for a key: the dashboard's sessions, and the single-use tokens of sign-in links.
sessions = Table(
    "sessions",
    metadata,
    Column("secret_hash", Text, primary_key=True),
    # The key's hash rather than its id, so that a session ends when the key's secret is replaced.
    Column("key_hash", Text, nullable=False),
    Column("single_use", Boolean, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
)


def open_access_database(settings: Settings) -> AbstractAsyncContextManager[Database]:
    return open_database(settings, "access", Path(__file__).parent / "migrations")
