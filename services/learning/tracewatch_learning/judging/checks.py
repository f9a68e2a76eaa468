"""The rule language of exact checks over a trace's events."""

from collections.abc import Mapping

import msgspec

from tracewatch_learning.judging.events import Event, Kind
from tracewatch_learning.judging.terms import digest

# A tool is known by the hash of its name, because the name may come from the monitor's words.
ToolId = int
ANY_TOOL: ToolId = 0
Facts = Mapping[tuple[Kind, ToolId], Event]


class Happened(msgspec.Struct, frozen=True, tag=True):
    kind: Kind
    tool: ToolId = ANY_TOOL

    def find(self, facts: Facts) -> Event | None:
        return facts.get((self.kind, self.tool))


class Skipped(msgspec.Struct, frozen=True, tag=True):
    """The run ended, and the tool never succeeded."""

    tool: ToolId
    label: str  # Its name, if a trace has shown it.
    may_ask_first: bool = False  # Ending on a question to the user is an excuse.

    def find(self, facts: Facts) -> Event | None:
        excused = self.may_ask_first and (Kind.ASKED_BACK, ANY_TOOL) in facts
        is_done = (Kind.SUCCEEDED, self.tool) in facts or (Kind.DELEGATED, self.tool) in facts
        if excused or is_done or is_unfinished(facts):
            return None
        return facts.get((Kind.GAVE_UP, self.tool)) or Event(Kind.SKIPPED, self.label)


class TooEarly(msgspec.Struct, frozen=True, tag=True):
    """The tool was called before its prerequisite had succeeded."""

    tool: ToolId
    prerequisite: ToolId

    def find(self, facts: Facts) -> Event | None:
        called = facts.get((Kind.CALLED, self.tool))
        prepared = facts.get((Kind.SUCCEEDED, self.prerequisite))
        if not called or (prepared and (prepared.call or 0) < (called.call or 0)):
            return None
        delegated = facts.get((Kind.DELEGATED, self.prerequisite))
        if delegated and (delegated.value or 0) <= (called.call or 0):
            return None
        return Event(Kind.TOO_EARLY, called.tool, called.call)


class TooMany(msgspec.Struct, frozen=True, tag=True):
    limit: int  # Of calls in a trace, to any tools.

    def find(self, facts: Facts) -> Event | None:
        last = facts.get((Kind.LAST_CALL, ANY_TOOL))
        is_over = last is not None and (last.call or 0) >= self.limit
        return Event(Kind.TOO_MANY, call=self.limit) if is_over else None


Check = Happened | Skipped | TooEarly | TooMany


def first_event(checks: list[Check], facts: Facts) -> Event | None:
    for check in checks:
        if event := check.find(facts):
            return event
    return None


def is_unfinished(facts: Facts) -> bool:
    return (Kind.UNFINISHED, ANY_TOOL) in facts


def tool_id(name: str) -> ToolId:
    return digest(name.lower())


def index_events(events: list[Event]) -> Facts:
    return {
        (event.kind, tool): event
        for event in reversed(events)
        for tool in (ANY_TOOL, tool_id(event.tool))
    }
