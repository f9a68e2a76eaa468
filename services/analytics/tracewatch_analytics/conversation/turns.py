"""A conversation and its turns. `conversation.proto` says what each field means."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["user", "agent", "tool_call", "system", "delegation", "internal"]
Outcome = Literal["ok", "failed", "pending"]


@dataclass(slots=True)
class Call:
    tool: str
    arguments: Any = None
    result: Any = None
    outcome: Outcome = "ok"
    error: Any = None


@dataclass(slots=True)
class Turn:
    kind: Kind
    text: str
    span_id: str | None
    agent_name: str | None = None
    other_agent: bool = False
    history: bool = False
    recipient: str | None = None
    call: Call | None = None


@dataclass(slots=True)
class Conversation:
    turns: list[Turn]
    unfinished: bool

    @property
    def has_text(self) -> bool:
        return any(turn.text and turn.kind in ("user", "agent") for turn in self.turns)
