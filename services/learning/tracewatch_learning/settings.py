from datetime import time
from pathlib import Path
from typing import Self

from pydantic import Field, HttpUrl, model_validator

from tracewatch_common.settings import EnvironmentSettings, Key


class LearningSettings(EnvironmentSettings):
    model_dir: Path | None = None
    model_cache_dir: Path | None = None  # For what is derived from the model.
    nightly_at: time = time(3)  # In UTC, unless it names an offset.

    teacher_url: HttpUrl | None = None
    teacher_model: str | None = None
    teacher_key: Key | None = None
    teacher_daily_cap: int = Field(1_000, ge=0, le=10**9)
    teacher_concurrency: int = Field(4, ge=1)
    teacher_timeout_seconds: float = Field(30, gt=0)

    @model_validator(mode="after")
    def _names_a_whole_teacher(self) -> Self:
        if (self.teacher_url is None) != (self.teacher_model is None):
            raise ValueError("TRACEWATCH_TEACHER_URL and TRACEWATCH_TEACHER_MODEL go together")
        return self
