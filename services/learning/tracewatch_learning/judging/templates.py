"""Starter monitors."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Template:
    key: str
    name: str
    description: str
    kind: Literal["signal", "tool"] = "signal"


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
        Template("tool_failure", "A tool call failed", "A tool returned an error."),
        Template("tool_loop", "Tool loop", "A tool is called again with the same arguments."),
    )
}
