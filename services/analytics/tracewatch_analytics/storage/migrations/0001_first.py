"""The ledger, inbox, lease, feed, agents and prices."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

RowId = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _create_ingest_tables()
    _create_feed_tables()
    _create_query_tables()


def _create_ingest_tables() -> None:
    op.create_table(
        "ledger",
        sa.Column("project_id", sa.Text, primary_key=True),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("received_at", sa.BigInteger, nullable=False),
        sa.Column("state", sa.Integer, nullable=False),
        sa.Column("span_count", sa.Integer, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("waiting_size", sa.Integer, nullable=False),
        sa.Column("due_at", sa.BigInteger),
        sa.Column("position", sa.BigInteger),
        sa.Column("agent_name", sa.Text),
        sa.Index("ledger_by_arrival", "received_at"),
        sa.Index(
            "ledger_by_due_at",
            "due_at",
            "waiting_size",
            sqlite_where=sa.text("due_at IS NOT NULL"),
            postgresql_where=sa.text("due_at IS NOT NULL"),
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "inbox",
        sa.Column("id", RowId, primary_key=True),
        sa.Column("project_id", sa.Text, nullable=False),
        sa.Column("trace_id", sa.Text, nullable=False),
        sa.Column("api_key_id", sa.Text, nullable=False),
        sa.Column("surface", sa.Text, nullable=False),
        sa.Column("document", sa.LargeBinary, nullable=False),
        sa.Index("inbox_by_trace", "trace_id"),
    )
    lease = op.create_table(
        "lease",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("head", sa.BigInteger, nullable=False),
        sa.Column("sealed_through", sa.BigInteger, nullable=False),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("held_until", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(
        lease, [{"id": 1, "head": 0, "sealed_through": 0, "holder": "", "held_until": 0}]
    )
    op.create_table(
        "discards",
        sa.Column("id", RowId, primary_key=True),
        sa.Column("first_position", sa.BigInteger, nullable=False),
        sa.Column("last_position", sa.BigInteger, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )


def _create_feed_tables() -> None:
    op.create_table(
        "feed",
        sa.Column("position", RowId, primary_key=True, autoincrement=False),
        sa.Column("agent_id", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Integer, nullable=False),
        sa.Column("trace_id", sa.Text, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("received_at", sa.BigInteger, nullable=False),
        sa.Column("release", sa.Text, nullable=False),
        sa.Column("environment", sa.Text, nullable=False),
        sa.Index("feed_by_agent", "agent_id", "position", "received_at", "kind"),
    )
    op.create_table(
        "agents",
        sa.Column("id", RowId, primary_key=True),
        sa.Column("project_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("lifetime_traces", sa.BigInteger, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Index("agents_by_name", "project_id", "name", unique=True),
        sa.Index("agents_by_position", "position"),
    )


def _create_query_tables() -> None:
    op.create_table(
        "own_prices",
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("input", sa.Float, nullable=False),
        sa.Column("output", sa.Float, nullable=False),
        sa.Column("cache_read", sa.Float),
        sa.Column("cache_write", sa.Float),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "price_lists",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("fetched_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "reported_events",
        sa.Column("project_id", sa.Text, primary_key=True),
        sa.Column("event_id", sa.Text, primary_key=True),
        sa.Column("event", sa.Text, nullable=False),
    )
