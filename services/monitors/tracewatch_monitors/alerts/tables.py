from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
)

from tracewatch_common.database import UtcDateTime
from tracewatch_monitors.tables import Serial, metadata

destinations = Table(
    "alert_destinations",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", String, nullable=False, index=True),
    Column("kind", Integer, nullable=False),
    Column("name", String, nullable=False),
    Column("url", String, nullable=False),
    Column("signing_secret", String),
    Column("events", JSON, nullable=False),
    Column("last_error", String),
    Column("created_at", UtcDateTime, nullable=False),
)

# The outbox and the delivery log in one: a row is a message to one destination.
deliveries = Table(
    "alert_deliveries",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("id", String, nullable=False),
    Column(
        "destination_id",
        String,
        ForeignKey("alert_destinations.id", ondelete="CASCADE"),
        nullable=False,
    ),
    Column("event", Integer, nullable=False),
    Column("monitor_id", String),
    Column("issue_id", String),
    # Messages with one subject arrive in order.
    Column("subject", String, nullable=False),
    # Dropped after the last attempt, as an issue's name comes from a trace.
    Column("body", LargeBinary),
    Column("status", Integer, nullable=False),
    # How often it was claimed. Only the latest claim may schedule a retry.
    Column("claims", Integer, nullable=False),
    Column("attempts", JSON, nullable=False),
    # Null unless it is pending. During an attempt, the end of the claim.
    Column("next_attempt_at", UtcDateTime),
    Column("created_at", UtcDateTime, nullable=False, index=True),
    Index("ix_alert_deliveries_due", "destination_id", "next_attempt_at", "number"),
    Index("ix_alert_deliveries_log", "destination_id", "number"),
    Index("ix_alert_deliveries_order", "destination_id", "subject", "status", "number"),
)

rate_alerts = Table(
    "rate_alerts",
    metadata,
    Column("monitor_id", String, ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True),
    Column("threshold", Double, nullable=False),
    Column("direction", Integer, nullable=False),
    Column("rate_of", Integer, nullable=False),
    Column("window_minutes", Integer, nullable=False),
    Column("min_traces", Integer, nullable=False),
    Column("cooldown_minutes", Integer, nullable=False),
    Column("firing", Boolean, nullable=False),
    Column("last_triggered_at", UtcDateTime),
    # Grows with every change, so that of several replicas only one acts on what it read.
    Column("revision", Integer, nullable=False),
)
