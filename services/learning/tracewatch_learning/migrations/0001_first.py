"""Monitors' words, judges, runs, corrections, features and the teacher's spend."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TIME = sa.DateTime(timezone=True)


def _monitor_id(*, primary_key: bool = True) -> sa.Column[str]:
    owner = sa.ForeignKey("monitors.id", ondelete="CASCADE")
    return sa.Column("monitor_id", sa.Text, owner, primary_key=primary_key, nullable=False)


def upgrade() -> None:
    op.create_table(
        "monitors",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("project_id", sa.Text, nullable=False),
        sa.Column("agent_name", sa.Text, nullable=False),
        sa.Column("agent_key", sa.Text, nullable=False),
        sa.Column("words", sa.LargeBinary, nullable=False),
        sa.Column("rubric", sa.JSON),
        sa.Column("judge_version", sa.Integer, nullable=False),
        sa.Column("relearn_requests", sa.Integer, nullable=False),
        sa.Column("relearn_at_traces", sa.Integer),
        sa.Column("tools_seen", sa.JSON),
        sa.Column("error", sa.Text),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("run_id", sa.Text),
        sa.Column("nightly_at", TIME, nullable=False),
        sa.Column("due_at", TIME),
        sa.Column("lease", sa.Text),
        sa.Column("leased_until", TIME),
        sa.Column("sequence", sa.BigInteger, nullable=False),
        sa.Column("confirmed_sequence", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "judges",
        _monitor_id(),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("published_at", TIME, nullable=False),
        sa.Column("edition", sa.Text, nullable=False),
        sa.Column("relearn_requests", sa.Integer, nullable=False),
        sa.Column("can_only_suspect", sa.Boolean, nullable=False),
        sa.Column("advice", sa.Text),
        sa.Column("data", sa.LargeBinary),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Text, primary_key=True),
        _monitor_id(primary_key=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("trigger", sa.Integer, nullable=False),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("finished_at", TIME),
        sa.Column("feedback_used", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("lease", sa.Text),
        sa.Column("outcome", sa.LargeBinary),
        sa.Column("outcome_sequence", sa.BigInteger),
    )
    op.create_index("runs_by_monitor", "runs", ["monitor_id", "number"], unique=True)
    op.create_table(
        "examples",
        _monitor_id(),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("teacher_fits", sa.Boolean),
        sa.Column("teacher_occurrence", sa.Boolean),
        sa.Column("edition", sa.Text),
        sa.Column("features", sa.LargeBinary),
    )
    op.create_table(
        "corrections",
        sa.Column("monitor_id", sa.Text, primary_key=True),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, primary_key=True),
        sa.Column("fits", sa.Boolean),
        sa.Column("occurrence", sa.Boolean),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("recorded_at", TIME, nullable=False),
        sa.Column("learned", sa.Boolean, nullable=False),
        sa.Column("consumed", sa.Boolean, nullable=False),
        sa.Column("run_id", sa.Text),
        sa.ForeignKeyConstraint(
            ["monitor_id", "trace_id"],
            ["examples.monitor_id", "examples.trace_id"],
            ondelete="CASCADE",
        ),
    )
    op.create_table(
        "draws",
        _monitor_id(),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("judge_version", sa.Integer, nullable=False),
        sa.Column("judged_fit", sa.Boolean, nullable=False),
        sa.Column("fit_share", sa.Float, nullable=False),
    )
    op.create_table(
        "features",
        sa.Column("agent_key", sa.Text, primary_key=True),
        sa.Column("trace_id", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sa.Column("edition", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_index("features_by_expiry", "features", ["expires_at"])
    op.create_table(
        "teacher_spend",
        _monitor_id(),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("cost_usd", sa.Float),
        sa.Column("last_call_at", TIME),
        sa.Column("error", sa.Text),
    )
    op.create_table(
        "teacher_days",
        sa.Column("day", sa.Text, primary_key=True),
        sa.Column("calls", sa.Integer, nullable=False),
    )
