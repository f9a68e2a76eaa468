"""The monitors service's tables.

Those that grow with traces times monitors are kept lean: integer keys that rise as traces arrive,
times as microseconds since 1970, and no foreign keys (the sweeper empties them in small steps).
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from tracewatch_common.database import UtcDateTime

metadata = MetaData()

# SQLite numbers rows by itself only in a column declared INTEGER, which holds 64 bits there.
Serial = BigInteger().with_variant(Integer, "sqlite")

# A query uses a partial index only if it repeats the index's condition to the letter.
FITTING = text("standing >= 2")
OCCURRING = text("standing = 4")
UNDELIVERED = text("NOT delivered")

monitors = Table(
    "monitors",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("project_id", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("agent_name", Text, nullable=False),
    Column("kind", SmallInteger, nullable=False),
    Column("template", Text),
    Column("trace_phrasing", Text),
    Column("issue_phrasing", Text),
    Column("created_at", UtcDateTime, nullable=False),
    Column("updated_at", UtcDateTime, nullable=False),
    # Set while a monitor is being created and once it is deleted. Only those without it exist.
    Column("purge_at", UtcDateTime),
    # The learning service's JudgeStatus, as of the update with this sequence.
    Column("judge", LargeBinary, nullable=False, default=b""),
    Column("judge_version", Integer, nullable=False, default=0),
    Column("update_sequence", BigInteger, nullable=False, default=0),
    # Every feed entry up to here is in the results.
    Column("position", BigInteger, nullable=False, default=0),
    # Whether the traces that were retained at its creation are judged.
    Column("caught_up", Boolean, nullable=False, default=False),
    Column("leased_by", Text),
    Column("leased_until", UtcDateTime),
    Column("last_judged_at", UtcDateTime),
    Column("stalled_since", UtcDateTime),
    Column("last_error", Text),
    Column("last_error_at", UtcDateTime),
    Column("skipped_count", BigInteger, nullable=False, default=0),
    # The revision of its newest correction or undo.
    Column("revision", BigInteger, nullable=False, default=0),
    Column("feedback_consumed_through", UtcDateTime),
    Column("last_run_id", Text),
    sqlite_autoincrement=True,
)

boards = Table(
    "boards",
    metadata,
    Column("project_id", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("groups", JSON, nullable=False),
    Column("monitor_order", JSON, nullable=False),
)

traces = Table(
    "traces",
    metadata,
    Column("key", Serial, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("trace_id", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    UniqueConstraint("project_id", "trace_id"),
)

# A release in an environment. The key is a hash of the other columns.
deployments = Table(
    "deployments",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("project_id", Text, nullable=False, index=True),
    Column("release", Text, nullable=False),
    Column("environment", Text, nullable=False),
)

# Its columns are the fields of `Result`, in order.
results = Table(
    "results",
    metadata,
    Column("monitor_key", Integer, primary_key=True),
    Column("trace_key", BigInteger, primary_key=True),
    Column("started_at", BigInteger, nullable=False),
    Column("deployment_key", BigInteger, nullable=False),
    Column("standing", SmallInteger, nullable=False),
    Column("judged", SmallInteger, nullable=False),
    Column("unreadable", Boolean, nullable=False),
    Column("score", SmallInteger),
    Column("judge_version", Integer),
    Column("issue_key", BigInteger),
    Index(
        "results_by_time", "monitor_key", "started_at", "standing", "deployment_key", "unreadable"
    ),
    Index(
        "fits_by_time",
        "monitor_key",
        "started_at",
        "trace_key",
        sqlite_where=FITTING,
        postgresql_where=FITTING,
    ),
    Index(
        "occurrences_by_time",
        "issue_key",
        "started_at",
        "trace_key",
        sqlite_where=OCCURRING,
        postgresql_where=OCCURRING,
    ),
    sqlite_with_rowid=False,
)

# Sums of the results in one hour or one day, which `slot` numbers from 1970.
counters = Table(
    "counters",
    metadata,
    Column("monitor_key", Integer, primary_key=True),
    Column("hours", SmallInteger, primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("deployment_key", BigInteger, primary_key=True),
    Column("seen", BigInteger, nullable=False),
    Column("fits", BigInteger, nullable=False),
    Column("suspected", BigInteger, nullable=False),
    Column("occurrences", BigInteger, nullable=False),
    Column("unreadable", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The only place that holds words from traces: a Verdict with its evidence and fault.
explanations = Table(
    "explanations",
    metadata,
    Column("monitor_key", Integer, primary_key=True),
    Column("trace_key", BigInteger, primary_key=True),
    Column("expires_at", BigInteger, nullable=False, index=True),
    Column("verdict", LargeBinary, nullable=False),
)

# Also the outbox to the learning service. An undo has no `fits`, and goes once it is delivered.
corrections = Table(
    "corrections",
    metadata,
    Column("monitor_key", Integer, primary_key=True),
    Column("trace_key", BigInteger, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("fits", Boolean),
    Column("occurrence", Boolean),
    Column("reason", Text),
    Column("created_at", UtcDateTime, nullable=False),
    Column("delivered", Boolean, nullable=False),
    # A run has used it. It is no longer listed as feedback, and it still counts.
    Column("consumed", Boolean, nullable=False),
    Index("corrections_by_revision", "monitor_key", "revision"),
    Index(
        "undelivered_corrections",
        "monitor_key",
        sqlite_where=UNDELIVERED,
        postgresql_where=UNDELIVERED,
    ),
)

suggestions = Table(
    "suggestions",
    metadata,
    Column("id", Text, primary_key=True),
    Column(
        "monitor_key", ForeignKey("monitors.key", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("field", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("run_id", Text, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    Column("dismissed", Boolean, nullable=False),
)

issues = Table(
    "issues",
    metadata,
    Column("key", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("monitor_key", ForeignKey("monitors.key", ondelete="CASCADE"), nullable=False),
    # A hash of the fault's key.
    Column("fault", BigInteger, nullable=False),
    Column("name", Text, nullable=False),
    Column("status", SmallInteger, nullable=False),
    Column("status_changed_at", UtcDateTime, nullable=False),
    Column("reason", Text),
    Column("detail", Text),
    Column("flagged", Boolean, nullable=False),
    Column("occurrence_count", BigInteger, nullable=False),
    Column("first_seen_at", BigInteger, nullable=False),
    Column("last_seen_at", BigInteger, nullable=False),
    Column("created_at", UtcDateTime, nullable=False),
    UniqueConstraint("monitor_key", "fault"),
)

# The outbox to analytics: each row is a ReportedEvent.
events = Table(
    "events",
    metadata,
    Column("key", Serial, primary_key=True),
    Column("event", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
