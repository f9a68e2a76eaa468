"""What the user wrote about a monitor."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Words:
    name: str
    kind: Literal["signal", "tool"]
    expected_behavior: str = ""
    seed_hint: str = ""
    template: str | None = None  # A key of TEMPLATES.
