"""Failures that a span's status misses, and exceptions that are no failure."""

import re
from typing import Any

from tracewatch_analytics.conversation.parts import says_it_failed
from tracewatch_analytics.traces.trace import Span, Trace

# Frameworks raise these to wait for a person, and to pass control between graphs.
_PAUSE = re.compile(
    r"(?:[\w.]+\.)?(?:GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred|InterruptException"
    r"|WaitingForEvent|HumanFeedbackPending)\b|[(\[]Interrupt\(value="
)
_HANDOFF = re.compile(r"(?:[\w.]+\.)?ParentCommand\b|Command\(graph=")
_CAUSE_KEYS = frozenset(["error.type", "langfuse.observation.status_message"])


def settle_outcome(step: Span | Trace) -> None:
    """A pause is looked for on every span, as some instrumentors record it without failing it."""
    attributes = step.attributes if type(step) is Span else None
    has_cause = step.error or step.metadata or not _CAUSE_KEYS.isdisjoint(attributes or ())
    for cause in _causes(step) if has_cause else ():
        is_paused = _PAUSE.match(cause) is not None
        if is_paused or _HANDOFF.match(cause):
            step.status, step.error, step.is_paused = "OK", None, is_paused
            return
    if type(step) is Span and step.type == "tool" and says_it_failed(step.output):
        step.status = "ERROR"


def _causes(step: Span | Trace) -> list[str]:
    error = step.error
    causes: list[Any] = [error.get("type"), error.get("name")] if type(error) is dict else [error]
    if type(step) is Span and (attributes := step.attributes):
        causes += map(attributes.get, sorted(_CAUSE_KEYS))
    for event in events_of(step) if step.metadata else ():
        if event["name"] == "exception":
            causes += map(event["attributes"].get, ("exception.type", "exception.message"))
    return [cause for cause in causes if type(cause) is str]


def events_of(step: Span | Trace) -> list[dict[str, Any]]:
    """A native span's metadata may be anything."""
    match step.metadata:
        case {"events": list(events)}:
            return [
                e
                for e in events
                if type(e) is dict and "name" in e and type(e.get("attributes")) is dict
            ]
    return []
