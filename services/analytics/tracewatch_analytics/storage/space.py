"""SQLite keeps the pages of deleted rows, and its log, at the largest they have been."""

import asyncio
from pathlib import Path

from tracewatch_analytics.storage.stores import Stores
from tracewatch_common.sqlite_log import empty_log

# Few enough that ingest, which waits for each step, does not notice.
PAGES_PER_STEP = 2000


async def free_space(stores: Stores) -> None:
    if stores.shared:
        return  # PostgreSQL vacuums by itself.
    async with stores.database.read() as connection:
        free_pages = (await connection.exec_driver_sql("PRAGMA freelist_count")).scalar_one()
    for _ in range(0, free_pages, PAGES_PER_STEP):
        await _run_script(stores, f"PRAGMA incremental_vacuum({PAGES_PER_STEP})")
    await asyncio.to_thread(empty_log, Path(str(connection.engine.url.database)))


async def _run_script(stores: Stores, script: str) -> None:
    """Run as a statement, a vacuum would free one page and stop."""
    async with stores.database.write() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
        assert driver is not None
        await driver.executescript(script)
