"""How long traces wait, and how long they are kept."""

from datetime import datetime, timedelta
from typing import Self

from pydantic import Field, model_validator

from tracewatch_common.clock import to_microseconds
from tracewatch_common.settings import EnvironmentSettings

MICROSECONDS_A_DAY = 86_400 * 10**6


class TraceSettings(EnvironmentSettings):
    content_retention_days: int = Field(14, ge=1, le=3650)
    event_retention_days: int = Field(90, ge=1, le=3650)
    # How long an OpenTelemetry trace must be quiet to be complete, with its root and without.
    trace_quiet_seconds: float = Field(2, ge=0, le=86_400)
    rootless_trace_quiet_seconds: float = Field(600, ge=0, le=86_400)
    # What one project may have waiting for the loader before its senders are told to retry.
    max_backlog_mib: float = Field(256, gt=0)

    @model_validator(mode="after")
    def _require_events_to_outlive_content(self) -> Self:
        if self.event_retention_days < self.content_retention_days:
            raise ValueError(
                "TRACEWATCH_EVENT_RETENTION_DAYS is less than TRACEWATCH_CONTENT_RETENTION_DAYS"
            )
        return self

    def content_cutoff(self, now: datetime) -> int:
        """Content is retained if it arrived after this microsecond."""
        return to_microseconds(now - timedelta(days=self.content_retention_days))

    def content_expiry(self, received_at: int) -> int:
        return received_at + self.content_retention_days * MICROSECONDS_A_DAY
