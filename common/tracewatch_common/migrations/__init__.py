"""Runs Alembic. This is the environment of every store; each keeps its own revisions."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, func, select
from sqlalchemy.schema import CreateSchema


def upgrade(connection: Connection, name: str, revisions: Path) -> None:
    """Migrates inside the connection's transaction, so replicas that start together take turns."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"tracewatch.{name}"))))
        connection.execute(CreateSchema(name, if_not_exists=True))
    config = Config(attributes={"connection": connection})
    config.set_main_option("path_separator", "newline")
    for option, path in [
        ("script_location", Path(__file__).parent),
        ("version_locations", revisions),
    ]:
        config.set_main_option(option, str(path).replace("%", "%%"))
    command.upgrade(config, "head")
