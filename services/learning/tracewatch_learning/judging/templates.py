"""Starter monitors."""

from dataclasses import dataclass
from typing import Literal

from tracewatch_learning.judging.events import Kind


@dataclass(frozen=True, slots=True)
class Template:
    key: str
    name: str
    description: str
    kind: Literal["signal", "tool"] = "signal"
    event: Kind | None = None  # What it checks for; without one, the key names a manner.


TEMPLATES = {
    template.key: template
    for template in (
        Template("refusal", "Agent refuses", "The agent declines to do what the user asked."),
        Template("frustration", "User is frustrated", "The user is annoyed, angry or fed up."),
        Template("praise", "User praises the agent", "The user is delighted with the help."),
        Template("escalation", "User asks for a human", "The user wants a person or a manager."),
        Template(
            "unsupported_request",
            "Unsupported request",
            "The user asks for something that the agent has no way to do.",
        ),
        Template(
            "tool_failure", "A tool call failed", "A tool returned an error.", event=Kind.FAILED
        ),
        Template(
            "tool_loop",
            "Tool loop",
            "A tool is called three times with the same arguments.",
            event=Kind.LOOPED,
        ),
    )
}
