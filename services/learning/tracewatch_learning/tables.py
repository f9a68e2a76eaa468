"""The SQL tables. A transaction that changes a monitor's other rows locks its own row first."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from tracewatch_common.database import Database, UtcDateTime, open_database
from tracewatch_common.settings import Settings

Row = sqlalchemy.Row[*tuple[Any, ...]]

metadata = MetaData()


def _monitor_id(*, primary_key: bool = True) -> Column[str]:
    owner = ForeignKey("monitors.id", ondelete="CASCADE")
    return Column("monitor_id", Text, owner, primary_key=primary_key, nullable=False)


monitors = Table(
    "monitors",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project_id", Text, nullable=False),
    Column("agent_name", Text, nullable=False),
    Column("agent_key", Text, nullable=False),
    Column("words", LargeBinary, nullable=False),
    # What the LLM teacher made of the words, and as private as they are.
    Column("rubric", JSON),
    Column("judge_version", Integer, nullable=False, default=0),
    # Rises when the judge should be learned again; a judge records the value that it has seen.
    Column("relearn_requests", Integer, nullable=False, default=0),
    # That happens by itself at this many traces, or on a new tool, until the agent has enough.
    Column("relearn_at_traces", Integer),
    Column("tools_seen", JSON),
    Column("error", Text),
    Column("failures", Integer, nullable=False, default=0),
    # The lock: the one run that is running.
    Column("run_id", Text),
    Column("nightly_at", UtcDateTime, nullable=False),
    # When a worker should look at it; null when there is nothing to do.
    Column("due_at", UtcDateTime),
    Column("lease", Text),
    Column("leased_until", UtcDateTime),
    # Its news is unconfirmed while the first is ahead of the second.
    Column("sequence", BigInteger, nullable=False, default=0),
    Column("confirmed_sequence", BigInteger, nullable=False, default=0),
)

judges = Table(
    "judges",
    metadata,
    _monitor_id(),
    Column("version", Integer, primary_key=True),
    Column("published_at", UtcDateTime, nullable=False),
    Column("edition", Text, nullable=False),
    Column("relearn_requests", Integer, nullable=False),
    Column("can_only_suspect", Boolean, nullable=False),
    Column("advice", Text),
    # Null once a newer version is published.
    Column("data", LargeBinary),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    _monitor_id(primary_key=False),
    Column("number", Integer, nullable=False),
    Column("trigger", Integer, nullable=False),
    Column("status", Integer, nullable=False),
    Column("started_at", UtcDateTime, nullable=False),
    Column("finished_at", UtcDateTime),
    Column("feedback_used", Integer, nullable=False, default=0),
    Column("error", Text),
    # The lease under which a worker took it up.
    Column("lease", Text),
    # Both are set from publishing its judge until the monitors service confirms that.
    Column("outcome", LargeBinary),
    Column("outcome_sequence", BigInteger),
    Index("runs_by_monitor", "monitor_id", "number", unique=True),
)

# A trace that a user or the teacher has answered. Its features outlive it.
examples = Table(
    "examples",
    metadata,
    _monitor_id(),
    Column("trace_id", Text, primary_key=True),
    Column("teacher_fits", Boolean),
    Column("teacher_occurrence", Boolean),
    # Both are null until its features are found.
    Column("edition", Text),
    Column("features", LargeBinary),
)

# One row for each revision, so that a run keeps the one it started with. The highest one counts.
corrections = Table(
    "corrections",
    metadata,
    Column("monitor_id", Text, primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    # Null for an undo.
    Column("fits", Boolean),
    Column("occurrence", Boolean),
    Column("reason", Text, nullable=False),
    Column("recorded_at", UtcDateTime, nullable=False),
    # Whether the judge is learned from it: it came with the monitor, or a run has consumed it.
    Column("learned", Boolean, nullable=False),
    Column("consumed", Boolean, nullable=False, default=False),
    # The last run that started while it was not consumed.
    Column("run_id", Text),
    ForeignKeyConstraint(
        ["monitor_id", "trace_id"], ["examples.monitor_id", "examples.trace_id"], ondelete="CASCADE"
    ),
)

# A trace drawn at random for review, with the verdict of a judge that had not seen its answer.
draws = Table(
    "draws",
    metadata,
    _monitor_id(),
    Column("trace_id", Text, primary_key=True),
    Column("judge_version", Integer, nullable=False),
    Column("judged_fit", Boolean, nullable=False),
    # The share of the candidates that this judge took for fits.
    Column("fit_share", Float, nullable=False),
)

features = Table(
    "features",
    metadata,
    Column("agent_key", Text, primary_key=True),
    Column("trace_id", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
    Column("expires_at", UtcDateTime, nullable=False),
    Column("edition", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
    Index("features_by_expiry", "expires_at"),
)

teacher_spend = Table(
    "teacher_spend",
    metadata,
    _monitor_id(),
    Column("calls", BigInteger, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("cost_usd", Float),
    Column("last_call_at", UtcDateTime),
    Column("error", Text),
)

teacher_days = Table(
    "teacher_days",
    metadata,
    Column("day", Text, primary_key=True),
    Column("calls", Integer, nullable=False),
)


def open_learning_database(settings: Settings) -> AbstractAsyncContextManager[Database]:
    return open_database(settings, "learning", Path(__file__).parent / "migrations")
