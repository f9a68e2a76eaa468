"""ClickHouse behind one async interface: chDB in this process, or a server. The SQL is the same."""

import asyncio
import queue
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import clickhouse_connect
import msgspec
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError
from clickhouse_connect.driver.httputil import get_pool_manager
from pydantic import SecretStr

from tracewatch_analytics.storage.schema import create_statements
from tracewatch_common.errors import InvalidInput, SetupError, TimedOut, Unavailable
from tracewatch_common.settings import EnvironmentSettings, Settings

Result = TypeVar("Result")
Values = Mapping[str, Any]

# Each lane has its own threads, so slow analytics hold up neither lookups nor the loader.
Lane = Literal["analytics", "lookups", "writes"]
THREADS_PER_LANE = 3

SESSION_SETTINGS = {
    "session_timezone": "UTC",
    "mutations_sync": 2,
    # A server may default to buffering inserts, which acknowledges them by other rules.
    "async_insert": 0,
    "input_format_parallel_parsing": 0,
    "input_format_json_named_tuples_as_objects": 0,
}
TIMEOUT_EXCEEDED = 159
MEMORY_LIMIT_EXCEEDED = 241
# Writing or syncing a file, too many queries, the network, a full disk, too many parts, a replica
# that is read-only, and Keeper.
OUTAGE_CODES = (75, 94, 202, 209, 210, 242, 243, 252, 999)


class ClickHouseSettings(EnvironmentSettings):
    # Such as https://user:password@host:8443/database. Unset, the engine is embedded.
    clickhouse_url: SecretStr | None = None


class ClickHouse:
    """Values are bound to `{name:Type}` placeholders, and times come back aware, in UTC."""

    def __init__(self, connect: Callable[[], Client]) -> None:
        self._connect = connect
        self._idle_clients: queue.LifoQueue[Client] = queue.LifoQueue()
        self._lanes = {
            lane: ThreadPoolExecutor(THREADS_PER_LANE, f"clickhouse-{lane}")
            for lane in get_args(Lane)
        }

    async def query(
        self,
        sql: str,
        parameters: Values | None = None,
        settings: Values | None = None,
        lane: Lane = "analytics",
    ) -> Sequence[Sequence[Any]]:
        def read(client: Client) -> Sequence[Sequence[Any]]:
            values, options = dict(parameters or {}), dict(settings or {})
            return client.query(sql, values, options, query_tz="UTC").result_rows

        return await self._run(lane, read)

    async def command(self, sql: str, parameters: Values | None = None) -> None:
        """Runs a statement that has no result. A mutation has finished when this returns."""
        await self._run("writes", lambda client: client.command(sql, dict(parameters or {})))

    async def insert(self, table: str, rows: Sequence[msgspec.Struct]) -> None:
        """Puts `array_like` structs on disk. Fields are named for columns; times are seconds."""

        def write(client: Client) -> None:
            lines = msgspec.json.Encoder().encode_lines(rows)
            client.raw_insert(table, rows[0].__struct_fields__, lines, fmt="JSONCompactEachRow")

        if rows:
            await self._run("writes", write)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)
        while not self._idle_clients.empty():
            self._idle_clients.get().close()

    async def _run(self, lane: Lane, work: Callable[[Client], Result]) -> Result:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._lanes[lane], self._with_client, work)
        except ClickHouseError as error:
            raise _explain(error, lane) from None

    def _with_client(self, work: Callable[[Client], Result]) -> Result:
        try:
            client = self._idle_clients.get_nowait()
        except queue.Empty:
            client = self._connect()
        try:
            return work(client)
        finally:
            self._idle_clients.put(client)


def _explain(error: ClickHouseError, lane: Lane) -> Exception:
    code = getattr(error, "code", None)
    if code == TIMEOUT_EXCEEDED:
        return TimedOut("The query ran past its time limit; narrow its window or its groups")
    if code == MEMORY_LIMIT_EXCEEDED and lane == "analytics":
        return InvalidInput("The query needs too much memory; narrow its window or its groups")
    if code in (*OUTAGE_CODES, MEMORY_LIMIT_EXCEEDED) or isinstance(error, OperationalError):
        return Unavailable("The event store is busy, full or down; try again shortly")
    if lane == "analytics":
        return error
    # Elsewhere the engine's message may quote a trace, which must stay out of the log.
    return ClickHouseError(f"{getattr(error, 'name', None) or type(error).__name__} (code {code})")


@asynccontextmanager
async def open_clickhouse(settings: Settings) -> AsyncIterator[ClickHouse]:
    """Opens the store, with its tables created. A process can hold one embedded store at a time."""
    url = ClickHouseSettings.load().clickhouse_url
    location: dict[str, Any]
    if url is None:
        location = {
            "interface": "chdb",
            "path": str(settings.make_data_dir() / "clickhouse"),
            "chdb_options": {"config-file": str(Path(__file__).with_name("chdb.xml"))},
        }
    else:
        location = {
            "dsn": url.get_secret_value(),
            "autogenerate_session_id": False,
            # A pool of our own: a proxy set for downloads must not be handed traces.
            "pool_mgr": get_pool_manager(maxsize=THREADS_PER_LANE * len(get_args(Lane))),
        }
    clickhouse = ClickHouse(
        partial(
            clickhouse_connect.get_client, settings=SESSION_SETTINGS, tz_mode="aware", **location
        )
    )
    try:
        await _create_tables(clickhouse)
        yield clickhouse
    finally:
        await asyncio.to_thread(clickhouse.close)


async def _create_tables(clickhouse: ClickHouse) -> None:
    try:
        for statement in create_statements():
            await clickhouse.command(statement)
    except (ClickHouseError, Unavailable, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise SetupError(f"Cannot open the event store: {reason}") from error
