"""Monitors, their results, corrections and issues, and the board."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "boards",
        sa.Column("project_id", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("groups", sa.JSON, nullable=False),
        sa.Column("monitor_order", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("project_id"),
    )
    op.create_table(
        "corrections",
        sa.Column("monitor_key", sa.Integer, nullable=False),
        sa.Column("trace_key", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("fits", sa.Boolean),
        sa.Column("occurrence", sa.Boolean),
        sa.Column("reason", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("delivered", sa.Boolean, nullable=False),
        sa.Column("consumed", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("monitor_key", "trace_key"),
    )
    op.create_index("corrections_by_revision", "corrections", ["monitor_key", "revision"])
    op.create_index(
        "undelivered_corrections",
        "corrections",
        ["monitor_key"],
        sqlite_where=sa.text("NOT delivered"),
        postgresql_where=sa.text("NOT delivered"),
    )
    op.create_table(
        "counters",
        sa.Column("monitor_key", sa.Integer, nullable=False),
        sa.Column("hours", sa.SmallInteger, nullable=False),
        sa.Column("slot", sa.Integer, nullable=False),
        sa.Column("deployment_key", sa.BigInteger, nullable=False),
        sa.Column("seen", sa.BigInteger, nullable=False),
        sa.Column("fits", sa.BigInteger, nullable=False),
        sa.Column("suspected", sa.BigInteger, nullable=False),
        sa.Column("occurrences", sa.BigInteger, nullable=False),
        sa.Column("unreadable", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("monitor_key", "hours", "slot", "deployment_key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "deployments",
        sa.Column("key", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("project_id", sa.Text, nullable=False),
        sa.Column("release", sa.Text, nullable=False),
        sa.Column("environment", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_deployments_project_id", "deployments", ["project_id"])
    op.create_table(
        "events",
        sa.Column("key", SERIAL, nullable=False),
        sa.Column("event", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "explanations",
        sa.Column("monitor_key", sa.Integer, nullable=False),
        sa.Column("trace_key", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.Column("verdict", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("monitor_key", "trace_key"),
    )
    op.create_index("ix_explanations_expires_at", "explanations", ["expires_at"])
    op.create_table(
        "monitors",
        sa.Column("key", sa.Integer, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("project_id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("agent_name", sa.Text, nullable=False),
        sa.Column("kind", sa.SmallInteger, nullable=False),
        sa.Column("template", sa.Text),
        sa.Column("trace_phrasing", sa.Text),
        sa.Column("issue_phrasing", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("purge_at", sa.DateTime(timezone=True)),
        sa.Column("judge", sa.LargeBinary, nullable=False),
        sa.Column("judge_version", sa.Integer, nullable=False),
        sa.Column("update_sequence", sa.BigInteger, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("caught_up", sa.Boolean, nullable=False),
        sa.Column("leased_by", sa.Text),
        sa.Column("leased_until", sa.DateTime(timezone=True)),
        sa.Column("last_judged_at", sa.DateTime(timezone=True)),
        sa.Column("stalled_since", sa.DateTime(timezone=True)),
        sa.Column("last_error", sa.Text),
        sa.Column("last_error_at", sa.DateTime(timezone=True)),
        sa.Column("skipped_count", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("feedback_consumed_through", sa.DateTime(timezone=True)),
        sa.Column("last_run_id", sa.Text),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_monitors_project_id", "monitors", ["project_id"])
    op.create_table(
        "results",
        sa.Column("monitor_key", sa.Integer, nullable=False),
        sa.Column("trace_key", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("deployment_key", sa.BigInteger, nullable=False),
        sa.Column("standing", sa.SmallInteger, nullable=False),
        sa.Column("judged", sa.SmallInteger, nullable=False),
        sa.Column("unreadable", sa.Boolean, nullable=False),
        sa.Column("score", sa.SmallInteger),
        sa.Column("judge_version", sa.Integer),
        sa.Column("issue_key", sa.BigInteger),
        sa.PrimaryKeyConstraint("monitor_key", "trace_key"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "fits_by_time",
        "results",
        ["monitor_key", "started_at", "trace_key"],
        sqlite_where=sa.text("standing >= 2"),
        postgresql_where=sa.text("standing >= 2"),
    )
    op.create_index(
        "occurrences_by_time",
        "results",
        ["issue_key", "started_at", "trace_key"],
        sqlite_where=sa.text("standing = 4"),
        postgresql_where=sa.text("standing = 4"),
    )
    op.create_index(
        "results_by_time",
        "results",
        ["monitor_key", "started_at", "standing", "deployment_key", "unreadable"],
    )
    op.create_table(
        "traces",
        sa.Column("key", SERIAL, nullable=False),
        sa.Column("project_id", sa.Text, nullable=False),
        sa.Column("trace_id", sa.Text, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("project_id", "trace_id"),
    )
    op.create_table(
        "issues",
        sa.Column("key", SERIAL, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("monitor_key", sa.Integer, nullable=False),
        sa.Column("fault", sa.BigInteger, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("status", sa.SmallInteger, nullable=False),
        sa.Column("status_changed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Column("flagged", sa.Boolean, nullable=False),
        sa.Column("occurrence_count", sa.BigInteger, nullable=False),
        sa.Column("first_seen_at", sa.BigInteger, nullable=False),
        sa.Column("last_seen_at", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["monitor_key"], ["monitors.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("monitor_key", "fault"),
    )
    op.create_table(
        "suggestions",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("monitor_key", sa.Integer, nullable=False),
        sa.Column("field", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("run_id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("dismissed", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["monitor_key"], ["monitors.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_suggestions_monitor_key", "suggestions", ["monitor_key"])
    op.create_table(
        "alert_destinations",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("project_id", sa.String, nullable=False, index=True),
        sa.Column("kind", sa.Integer, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("url", sa.String, nullable=False),
        sa.Column("signing_secret", sa.String),
        sa.Column("events", sa.JSON, nullable=False),
        sa.Column("last_error", sa.String),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "alert_deliveries",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column(
            "destination_id",
            sa.String,
            sa.ForeignKey("alert_destinations.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("event", sa.Integer, nullable=False),
        sa.Column("monitor_id", sa.String),
        sa.Column("issue_id", sa.String),
        sa.Column("subject", sa.String, nullable=False),
        sa.Column("body", sa.LargeBinary),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("claims", sa.Integer, nullable=False),
        sa.Column("attempts", sa.JSON, nullable=False),
        sa.Column("next_attempt_at", sa.DateTime(timezone=True)),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Index("ix_alert_deliveries_due", "destination_id", "next_attempt_at", "number"),
        sa.Index("ix_alert_deliveries_log", "destination_id", "number"),
        sa.Index("ix_alert_deliveries_order", "destination_id", "subject", "status", "number"),
    )
    op.create_table(
        "rate_alerts",
        sa.Column(
            "monitor_id",
            sa.String,
            sa.ForeignKey("monitors.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("direction", sa.Integer, nullable=False),
        sa.Column("rate_of", sa.Integer, nullable=False),
        sa.Column("window_minutes", sa.Integer, nullable=False),
        sa.Column("min_traces", sa.Integer, nullable=False),
        sa.Column("cooldown_minutes", sa.Integer, nullable=False),
        sa.Column("firing", sa.Boolean, nullable=False),
        sa.Column("last_triggered_at", sa.DateTime(timezone=True)),
        sa.Column("revision", sa.Integer, nullable=False),
    )
