"""The ClickHouse tables.

Every row is current, so no read needs FINAL: when late spans or an erasure change a trace, its rows
are deleted by `position` and written again as a set. `timestamp` is the second in which the trace
or span began. Partitions are days of arrival, which retention drops whole.
"""

from collections.abc import Collection
from typing import NamedTuple


class Table(NamedTuple):
    name: str
    columns: str
    order_by: str
    engine: str = "MergeTree"
    settings: str = "index_granularity = 8192"


_EVERY_EVENT = """
    project_id LowCardinality(String),
    timestamp DateTime('UTC') CODEC(Delta, LZ4),
    received_at DateTime('UTC') CODEC(ZSTD),
    actor LowCardinality(String),
    surface LowCardinality(String),
    user_id String CODEC(ZSTD),
    api_key_id LowCardinality(String)"""

# `position` is the trace's place in the feed: one number for each trace, cheaper than its id.
_POSITION = """
    position UInt64 CODEC(Delta, ZSTD),
    INDEX by_position position TYPE minmax"""

_FROM_A_TRACE = f"""{_EVERY_EVENT},{_POSITION},
    trace_id String CODEC(ZSTD),
    agent_name LowCardinality(String),
    release LowCardinality(String),
    environment LowCardinality(String)"""

UNPRICED_CALLS = """Array(Tuple(
    model String, provider String, at DateTime('UTC'), input UInt64, output UInt64,
    cache_read UInt64, cache_write UInt64, cache_write_1h UInt64, service_tier String))"""

TRACES = Table(
    "traces",
    f"""{_FROM_A_TRACE},
    started_at_us Int64 CODEC(Delta, ZSTD),
    thread_id String CODEC(ZSTD),
    root_status_code LowCardinality(String),
    root_duration_ms Nullable(Float64),
    error_count UInt32,
    failing_tool_calls UInt32,
    input_tokens Nullable(UInt64),
    output_tokens Nullable(UInt64),
    estimated_cost_usd Nullable(Float64),
    cost_priced_tokens UInt64,
    unpriced_calls {UNPRICED_CALLS},
    span_count UInt32,
    tool_count UInt32,
    generation_count UInt32,
    generations_with_usage UInt32,
    generations_with_model UInt32,
    generations_with_provider UInt32,
    sender LowCardinality(String),
    has_text Nullable(UInt8)""",
    order_by="project_id, timestamp, started_at_us, position",
)

# `previous_call_at` is the timestamp of the trace's previous call of the same model or tool, and 0
# for its first. No timestamp is 0, so the calls in a window that have
# `previous_call_at < greatest(start, 1)` count its distinct traces.
GENERATIONS = Table(
    "generations",
    f"""{_FROM_A_TRACE},
    span_id String CODEC(ZSTD),
    previous_call_at DateTime('UTC'),
    model LowCardinality(String),
    provider LowCardinality(String),
    duration_ms Nullable(Float64),
    error UInt8,
    input_tokens Nullable(UInt64),
    output_tokens Nullable(UInt64),
    cache_read_tokens Nullable(UInt64),
    cache_write_tokens Nullable(UInt64),
    cache_write_1h_tokens Nullable(UInt64),
    reasoning_tokens Nullable(UInt64),
    service_tier LowCardinality(String),
    estimated_cost_usd Nullable(Float64)""",
    order_by="project_id, timestamp",
)

TOOL_CALLS = Table(
    "tool_calls",
    f"""{_FROM_A_TRACE},
    span_id String CODEC(ZSTD),
    previous_call_at DateTime('UTC'),
    tool LowCardinality(String),
    duration_ms Nullable(Float64),
    error UInt8,
    output_tokens Nullable(UInt64)""",
    order_by="project_id, timestamp",
)

SPAN_ERRORS = Table(
    "span_errors",
    f"""{_FROM_A_TRACE},
    span_id String CODEC(ZSTD),
    span_name LowCardinality(String)""",
    order_by="project_id, timestamp",
)

# The one exception: an issue's event may be reported twice, and these few rows are read with FINAL.
ISSUE_EVENTS = Table(
    "issue_events",
    f"""{_EVERY_EVENT},
    event LowCardinality(String),
    event_id String,
    resolution_days Nullable(Float64)""",
    order_by="project_id, event, timestamp, event_id",
    engine="ReplacingMergeTree",
)

DOCUMENTS = Table(
    "documents",
    f"""
    project_id LowCardinality(String),
    agent_name LowCardinality(String),{_POSITION},
    received_at DateTime('UTC') CODEC(ZSTD),
    input_preview String CODEC(ZSTD),
    output_preview String CODEC(ZSTD),
    document String CODEC(ZSTD),
    version UInt8""",
    order_by="project_id, agent_name, position",
    # Reading one trace reads its granule, so granules are small. Merging large parts would
    # compress the same text again and again.
    settings="""
        index_granularity = 128, index_granularity_bytes = 524288,
        merge_max_block_size = 512, max_bytes_to_merge_at_max_space_in_pool = 536870912""",
)

TRACE_EVENT_TABLES = (GENERATIONS, TOOL_CALLS, SPAN_ERRORS, TRACES)
EVENT_TABLES = (*TRACE_EVENT_TABLES, ISSUE_EVENTS)

# What brings a table of an earlier release up to date, by the column that it adds last.
UPGRADES = {
    (TRACES.name, "has_text"): (
        f"MODIFY COLUMN unpriced_calls {UNPRICED_CALLS}",
        "ADD COLUMN IF NOT EXISTS sender LowCardinality(String)",
        "ADD COLUMN IF NOT EXISTS has_text Nullable(UInt8)",
    ),
    (GENERATIONS.name, "service_tier"): (
        "ADD COLUMN IF NOT EXISTS cache_write_1h_tokens Nullable(UInt64)",
        "ADD COLUMN IF NOT EXISTS service_tier LowCardinality(String)",
    ),
    (DOCUMENTS.name, "version"): ("ADD COLUMN IF NOT EXISTS version UInt8",),
}

# The inbox forgets a trace once it is inserted, so inserts and merges must survive a power cut.
_DURABLE = "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
# The HTTP client sends an insert again when its answer is lost. Replicated tables know a repeat.
_KNOWS_REPEATS = "non_replicated_deduplication_window = 100"
# The path names no shard, so every host of the cluster holds every row and can answer alone.
_REPLICA = "'/clickhouse/tables/tracewatch/{database}/{table}', '{replica}'"


def create_statements(*, on_server: bool, cluster: str | None = None) -> list[str]:
    """Each may be run again, and by several replicas at once."""

    def create(table: Table) -> str:
        name, engine, settings = table.name, table.engine, f"{_DURABLE}, {table.settings}"
        if cluster:
            name, engine = f"{name} ON CLUSTER '{cluster}'", f"Replicated{engine}({_REPLICA})"
        elif on_server:
            settings += f", {_KNOWS_REPEATS}"
        return f"""CREATE TABLE IF NOT EXISTS {name} ({table.columns})
        ENGINE = {engine} PARTITION BY toYYYYMMDD(received_at) ORDER BY ({table.order_by})
        SETTINGS {settings}"""

    return [create(table) for table in (DOCUMENTS, *EVENT_TABLES)]


def upgrade_statements(columns: Collection[tuple[str, str]], cluster: str | None) -> list[str]:
    """Takes each table's name with each of its columns. Each statement may be run again."""
    on_cluster = f" ON CLUSTER '{cluster}'" if cluster else ""
    return [
        f"ALTER TABLE {table}{on_cluster} {change}"
        for (table, column), changes in UPGRADES.items()
        if (table, column) not in columns
        for change in changes
    ]
