import asyncio
from datetime import UTC, datetime, timedelta, timezone

import psutil
import pytest
from sqlalchemy import func, insert, select
from sqlalchemy.exc import IntegrityError

from tests.support import postgres
from tests.support.schemas import differences
from tracewatch_common.access.tables import metadata, open_access_database, projects
from tracewatch_common.database import notify_on_commit
from tracewatch_common.errors import Unavailable
from tracewatch_common.settings import Settings

NOON_IN_TOKYO = datetime(2026, 5, 1, 12, tzinfo=timezone(timedelta(hours=9)))
COUNT = select(func.count()).select_from(projects)

on_postgres = pytest.mark.parametrize("backend", ["postgres"])


@pytest.fixture
async def database(settings):
    async with open_access_database(settings) as database:
        yield database


def add(project_id):
    times = {"created_at": NOON_IN_TOKYO, "updated_at": NOON_IN_TOKYO}
    return insert(projects).values(id=project_id, name="", description="", **times)


async def test_the_migrations_build_the_declared_tables(database):
    assert await differences(database, metadata) == []


async def test_a_time_comes_back_as_the_same_moment_in_utc(database):
    async with database.write() as connection:
        await connection.execute(add("a"))
        stored = await connection.scalar(select(projects.c.created_at))
    assert (stored, stored.tzinfo) == (NOON_IN_TOKYO, UTC)


async def test_a_read_keeps_its_snapshot_while_others_write(database):
    async with database.read() as reader:
        assert await reader.scalar(COUNT) == 0
        async with database.write() as writer:
            await writer.execute(add("a"))
        assert await reader.scalar(COUNT) == 0


async def test_a_listener_hears_of_a_commit_and_not_of_a_rollback(database):
    heard = []
    database.listen("added", lambda: heard.append("added"))

    async def add_and_announce():
        async with database.write() as connection:
            notify_on_commit(connection, "added")
            await connection.execute(add("a"))

    await add_and_announce()
    with pytest.raises(IntegrityError):
        await add_and_announce()
    assert heard == ["added"]


async def test_cancelled_writers_leave_no_lock_and_no_half_write(database):
    async def write_pair(number):
        async with database.write() as connection:
            await connection.execute(add(f"{number}a"))
            await connection.execute(add(f"{number}b"))

    for number in range(60):
        writer = asyncio.create_task(write_pair(number))
        await asyncio.sleep(number / 20_000)
        writer.cancel()
        await asyncio.wait([writer])
    await write_pair("last")

    async with database.read() as connection:
        assert await connection.scalar(COUNT) % 2 == 0


@pytest.mark.usefixtures("postgres_cluster")
async def test_a_postgres_outage_is_retryable_and_passes():
    with postgres.running_cluster(postgres.find_programs()) as cluster:
        async with open_access_database(
            Settings(database_url=cluster.create_database())
        ) as database:
            cluster.stop()
            for _ in range(2):
                with pytest.raises(Unavailable):
                    async with database.read() as connection:
                        await connection.scalar(COUNT)
            cluster.start()
            async with database.read() as connection:
                assert await connection.scalar(COUNT) == 0


@on_postgres
async def test_a_stalled_replica_loses_its_locks_and_may_try_again(settings, monkeypatch):
    async with open_access_database(settings) as healthy:
        monkeypatch.setattr("tracewatch_common.database.SILENT_CLIENT_MS", 1000)
        async with open_access_database(settings) as stalled:

            async def stall_holding_a_lock():
                async with stalled.write() as held:
                    await held.execute(add("contested"))
                    async with healthy.write() as connection:
                        await connection.execute(add("contested"))

            with pytest.raises(Unavailable):
                await stall_holding_a_lock()
            async with stalled.read() as connection:
                assert await connection.scalar(COUNT) == 1


@on_postgres
async def test_a_connection_that_postgres_never_answers_is_replaced(settings, monkeypatch):
    monkeypatch.setattr("tracewatch_common.database.SILENT_SERVER_SECONDS", 2)
    async with open_access_database(settings) as database:

        async def read(query):
            async with database.read() as connection:
                return await connection.scalar(query)

        server = psutil.Process(await read(select(func.pg_backend_pid())))
        server.suspend()
        try:
            with pytest.raises(Unavailable):
                await read(COUNT)
            assert await read(COUNT) == 0
        finally:
            server.resume()
