"""The SQL tables. The ledger, inbox and feed are written in bulk: their times are microseconds."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from tracewatch_common.database import Database, UtcDateTime, open_database
from tracewatch_common.settings import Settings

metadata = MetaData()

# In SQLite only INTEGER makes a key the row's own id, and it holds 64 bits.
RowId = BigInteger().with_variant(Integer, "sqlite")

# Every trace id whose events are kept, so that a repeat is known for one.
ledger = Table(
    "ledger",
    metadata,
    Column("project_id", Text, primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    Column("state", Integer, nullable=False),
    # Both are null until the trace is loaded.
    Column("position", BigInteger),
    Column("agent_name", Text),
    sqlite_with_rowid=False,
)

# What is acknowledged and not yet loaded: a whole trace, some of its spans, or its erasure.
inbox = Table(
    "inbox",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("trace_id", Text, nullable=False),
    Column("received_at", BigInteger, nullable=False),
    # When the loader may take it. Null once it is set aside.
    Column("due_at", BigInteger),
    Column("size", Integer, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Index("inbox_by_due_at", "due_at"),
    Index("inbox_by_trace", "project_id", "trace_id"),
    sqlite_autoincrement=True,
)

# One row: who may load, the batch being loaded, and how far the feed has come.
loader = Table(
    "loader",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("holder", Text, nullable=False),
    Column("held_until", BigInteger, nullable=False),
    Column("head", BigInteger, nullable=False),
    Column("sealed_batch", LargeBinary),
)

feed = Table(
    "feed",
    metadata,
    Column("position", RowId, primary_key=True, autoincrement=False),
    Column("agent_id", BigInteger, nullable=False),
    Column("kind", Integer, nullable=False),
    Column("trace_id", Text, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("received_at", BigInteger, nullable=False),
    Column("release", Text, nullable=False),
    Column("environment", Text, nullable=False),
    Index("feed_by_agent", "agent_id", "position", "received_at", "kind"),
)

# Never expires. Traces that name no agent are counted under ''.
agents = Table(
    "agents",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("lifetime_traces", BigInteger, nullable=False),
    # Of its newest entry in the feed.
    Column("position", BigInteger, nullable=False),
    Index("agents_by_name", "project_id", "name", unique=True),
    Index("agents_by_position", "position"),
)

own_prices = Table(
    "own_prices",
    metadata,
    Column("model", Text, primary_key=True),
    Column("input", Float, nullable=False),
    Column("output", Float, nullable=False),
    Column("cache_read", Float),
    Column("cache_write", Float),
    Column("updated_at", UtcDateTime, nullable=False),
)

price_lists = Table(
    "price_lists",
    metadata,
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
    Column("fetched_at", UtcDateTime, nullable=False),
)

reported_events = Table(
    "reported_events",
    metadata,
    Column("project_id", Text, primary_key=True),
    Column("event_id", Text, primary_key=True),
    Column("event", Text, nullable=False),
)


def open_analytics_database(settings: Settings) -> AbstractAsyncContextManager[Database]:
    return open_database(settings, "analytics", Path(__file__).parent / "migrations")
