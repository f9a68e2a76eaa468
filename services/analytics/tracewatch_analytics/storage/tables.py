"""The SQL tables. The ledger, inbox and feed are written in bulk: their times are microseconds."""

from contextlib import AbstractAsyncContextManager
from enum import IntEnum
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
    text,
)

from tracewatch_common.database import Database, UtcDateTime, open_database
from tracewatch_common.settings import Settings

metadata = MetaData()

# In SQLite only INTEGER makes a key the row's own id, and it holds 64 bits.
RowId = BigInteger().with_variant(Integer, "sqlite")


class TraceState(IntEnum):
    # A native trace, which takes no more spans.
    WHOLE = 1
    ROOTLESS = 2
    ROOTED = 3
    ERASED = 4


# Every trace whose events are kept, so that a repeat is known for one.
ledger = Table(
    "ledger",
    metadata,
    Column("project_id", Text, primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("received_at", BigInteger, nullable=False),
    Column("state", Integer, nullable=False),
    Column("span_count", Integer, nullable=False),
    # The bytes accepted for it in all, and those still in the inbox.
    Column("size", Integer, nullable=False),
    Column("waiting_size", Integer, nullable=False),
    # When the loader may take it; null when there is nothing to do.
    Column("due_at", BigInteger),
    # Of the version in ClickHouse; null when there is none.
    Column("position", BigInteger),
    Column("agent_name", Text),
    Index("ledger_by_arrival", "received_at"),
    Index(
        "ledger_by_due_at",
        "due_at",
        "waiting_size",
        sqlite_where=text("due_at IS NOT NULL"),
        postgresql_where=text("due_at IS NOT NULL"),
    ),
    sqlite_with_rowid=False,
)

# What is acknowledged and not yet loaded: a whole trace, or some of its spans.
inbox = Table(
    "inbox",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("trace_id", Text, nullable=False),
    Column("api_key_id", Text, nullable=False),
    Column("surface", Text, nullable=False),
    Column("document", LargeBinary, nullable=False),
    Index("inbox_by_trace", "trace_id"),
)

# One row. The positions after `head`, up to `sealed_through`, are being loaded by `holder`.
lease = Table(
    "lease",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("head", BigInteger, nullable=False),
    Column("sealed_through", BigInteger, nullable=False),
    Column("holder", Text, nullable=False),
    Column("held_until", BigInteger, nullable=False),
)

# Positions whose rows must leave ClickHouse: a replaced version, or a batch that never finished.
discards = Table(
    "discards",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("first_position", BigInteger, nullable=False),
    Column("last_position", BigInteger, nullable=False),
    Column("due_at", BigInteger, nullable=False, default=0),
    sqlite_autoincrement=True,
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
