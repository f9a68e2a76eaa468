"""ClickHouse behind one async interface: chDB in this process, or a server. The SQL is the same."""

import asyncio
import queue
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import clickhouse_connect
import msgspec
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, DatabaseError, OperationalError
from clickhouse_connect.driver.httputil import get_pool_manager
from pydantic import AfterValidator, Field, SecretStr, model_validator

from tracewatch_analytics.storage import full_disk
from tracewatch_analytics.storage.parameters import with_literals
from tracewatch_analytics.storage.schema import create_statements, upgrade_statements
from tracewatch_common.background import repeating
from tracewatch_common.errors import InvalidInput, SetupError, TimedOut, Unavailable
from tracewatch_common.settings import EnvironmentSettings, Settings

Result = TypeVar("Result")
Values = Mapping[str, Any]

# Each lane has its own threads, so slow analytics hold up neither lookups nor the loader.
Lane = Literal["analytics", "lookups", "writes", "watch"]
THREADS_PER_LANE = 3
# A server takes 128 KiB in one HTTP field, and no query can ask for more. It takes a text of any
# size, so larger values travel in that.
MAX_BOUND_CHARACTERS = 20_000

SESSION_SETTINGS = {
    "session_timezone": "UTC",
    # A deletion or an update is answered once every replica has made it.
    "mutations_sync": 2,
    "lightweight_deletes_sync": 2,
    # A server may default to buffering inserts, which acknowledges them by other rules.
    "async_insert": 0,
    "input_format_parallel_parsing": 0,
    "input_format_json_named_tuples_as_objects": 0,
}
CLUSTER_SETTINGS = {
    # An insert reaches a majority before it is answered, and a replica that lacks it refuses to
    # read. ClickHouse can promise that only when a table takes one insert at a time.
    "insert_quorum": "auto",
    "insert_quorum_parallel": 0,
    "insert_quorum_timeout": 30_000,
    "select_sequential_consistency": 1,
    # A host that is down creates the tables when it returns, and must not keep us from starting.
    "distributed_ddl_output_mode": "null_status_on_timeout",
    "distributed_ddl_task_timeout": 10,
}
TIMEOUT_EXCEEDED = 159
MEMORY_LIMIT_EXCEEDED = 241
# An earlier insert has yet to reach its quorum, or this replica. Nothing was done.
BEHIND_CODES = (286, 289)
BEHIND_PAUSES_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
OUTAGE_CODES = (
    *(75, 94, 243),  # Writing or syncing a file, and a full disk.
    *(202, 252),  # Too many queries, or parts.
    *(209, 210),  # The network.
    *(225, 242, 244, 999),  # Keeper, without which a replica is read-only.
    *(285, 319, 341),  # Too few replicas are up for an insert or a deletion.
    *BEHIND_CODES,
)


def _names_http(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("http://", "https://")):
        raise ValueError("it must start with http:// or https://, and name the server's HTTP port")
    return url


class ClickHouseSettings(EnvironmentSettings):
    # Such as https://user:password@host:8443/database. Unset, the engine is embedded.
    clickhouse_url: Annotated[SecretStr, AfterValidator(_names_http)] | None = None
    # Its name in the server's `remote_servers`. Set, the tables are replicated over its hosts.
    clickhouse_cluster: str | None = Field(None, pattern=r"^[\w.{}-]+$")

    @model_validator(mode="after")
    def _require_a_server_for_a_cluster(self) -> Self:
        if self.clickhouse_cluster and not self.clickhouse_url:
            raise ValueError("TRACEWATCH_CLICKHOUSE_CLUSTER needs TRACEWATCH_CLICKHOUSE_URL")
        return self


class ClickHouse:
    """Values are bound to `{name:Type}` placeholders, and times come back aware, in UTC."""

    def __init__(self, connect: Callable[[], Client], embedded_in: Path | None) -> None:
        self._connect = connect
        self.embedded_in = embedded_in
        self._checked_changes: list[int] = []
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
            text, values, options = self._prepare(sql, parameters, settings)
            return client.query(text, values, options, query_tz="UTC").result_rows

        return await self._run(lane, read)

    async def command(self, sql: str, parameters: Values | None = None) -> None:
        """Runs a statement that has no result. A mutation has finished when this returns."""

        def write(client: Client) -> None:
            text, values, options = self._prepare(sql, parameters, None)
            client.command(text, values, settings=options)

        # Tables that exist take no room to create, and a full disk must not keep us from starting.
        await self._write(write, needs_room=not sql.startswith("CREATE"))

    async def insert(self, table: str, rows: Sequence[msgspec.Struct]) -> None:
        """Puts `array_like` structs on disk. Fields are named for columns; times are seconds."""

        def write(client: Client) -> None:
            lines = msgspec.json.Encoder().encode_lines(rows)
            client.raw_insert(table, rows[0].__struct_fields__, lines, fmt="JSONCompactEachRow")

        if rows:
            await self._write(write, needs_room=True)

    async def watch_merges(self) -> None:
        assert self.embedded_in is not None
        await asyncio.sleep(full_disk.CHECK_EVERY_SECONDS)
        changes = full_disk.changes_of_parts(self.embedded_in)
        if changes != self._checked_changes:
            await self._run("watch", self._check_writes)
            self._checked_changes = changes

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown(cancel_futures=True)
        while not self._idle_clients.empty():
            self._idle_clients.get().close()

    def _prepare(
        self, sql: str, parameters: Values | None, settings: Values | None
    ) -> tuple[str, dict[str, Any], dict[str, Any]]:
        values, options = dict(parameters or {}), dict(settings or {})
        if self.embedded_in or len(ascii(values)) <= MAX_BOUND_CHARACTERS:
            return sql, values, options
        text = with_literals(sql, values)
        return text, {}, options | {"max_query_size": 2 * len(text.encode())}

    async def _write(self, write: Callable[[Client], None], *, needs_room: bool) -> None:
        def checked(client: Client) -> None:
            write(client)
            self._check_writes(client)

        if self.embedded_in and needs_room:
            full_disk.require_room(self.embedded_in)
        await self._run("writes", checked)

    def _check_writes(self, client: Client) -> None:
        if self.embedded_in:
            full_disk.exit_if_a_write_failed(self.embedded_in, client)

    async def _run(self, lane: Lane, work: Callable[[Client], Result]) -> Result:
        loop = asyncio.get_running_loop()
        pauses = list(BEHIND_PAUSES_SECONDS)
        while True:
            try:
                return await loop.run_in_executor(self._lanes[lane], self._with_client, work)
            except ClickHouseError as error:
                if not pauses or getattr(error, "code", None) not in BEHIND_CODES:
                    raise _explain(error, lane) from None
            await asyncio.sleep(pauses.pop(0))

    def _with_client(self, work: Callable[[Client], Result]) -> Result:
        try:
            client = self._idle_clients.get_nowait()
        except queue.Empty:
            client = self._connect()
        try:
            return work(client)
        except ClickHouseError:
            # A read may meet a part that a merge could not write, before the watch has noticed.
            self._check_writes(client)
            raise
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
    name = getattr(error, "name", None) or f"code {code}"
    return DatabaseError(name, code=code, name=name)


@asynccontextmanager
async def open_clickhouse(settings: Settings) -> AsyncIterator[ClickHouse]:
    """Opens the store, with its tables created. A process can hold one embedded store at a time."""
    own = ClickHouseSettings.load()
    url, cluster = own.clickhouse_url, own.clickhouse_cluster
    location: dict[str, Any]
    folder = None
    if url is None:
        folder = settings.make_data_dir() / "clickhouse"
        full_disk.remove_unwritten_mutations(folder)
        location = {
            "interface": "chdb",
            "path": str(folder),
            "chdb_options": {"config-file": str(Path(__file__).with_name("chdb.xml"))},
        }
    else:
        location = {
            "dsn": url.get_secret_value(),
            "autogenerate_session_id": False,
            # A pool of our own: a proxy set for downloads must not be handed traces.
            "pool_mgr": get_pool_manager(maxsize=THREADS_PER_LANE * len(get_args(Lane))),
        }
    session = SESSION_SETTINGS | (CLUSTER_SETTINGS if cluster else {})
    clickhouse = ClickHouse(
        partial(clickhouse_connect.get_client, settings=session, tz_mode="aware", **location),
        embedded_in=folder,
    )
    try:
        await _prepare_tables(clickhouse, cluster)
        async with nullcontext() if url else repeating("Watching merges", clickhouse.watch_merges):
            yield clickhouse
    finally:
        await asyncio.to_thread(clickhouse.close)


async def _prepare_tables(clickhouse: ClickHouse, cluster: str | None) -> None:
    folder = clickhouse.embedded_in
    try:
        for statement in create_statements(on_server=folder is None, cluster=cluster):
            await clickhouse.command(statement)
        if folder:
            full_disk.remove_unwritten_parts(folder)
        columns = await clickhouse.query(
            "SELECT table, name FROM system.columns WHERE database = currentDatabase()",
            lane="writes",
        )
        for statement in upgrade_statements({(table, name) for table, name in columns}, cluster):
            await clickhouse.command(statement)
    except (ClickHouseError, TimedOut, Unavailable, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise SetupError(f"Cannot open the event store: {reason}") from error
