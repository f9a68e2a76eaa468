from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext


async def differences(database, metadata):
    """How the tables that the migrations built differ from those the code declares."""
    async with database.read() as connection:
        return await connection.run_sync(
            lambda sync: compare_metadata(MigrationContext.configure(sync), metadata)
        )
