"""What an import has to say: a line about each fault as it is found, and counts at the end."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tracewatch_cli.output import warn

# Bounds the memory of a file in which every line has keys of its own.
MAX_REMEMBERED_WARNINGS = 10_000


class Place(NamedTuple):
    path: str
    line: int
    # A line may hold a whole array.
    item: int = 1


@dataclass
class Report:
    new: int = 0
    replaced: int = 0
    duplicates: int = 0
    deleted: int = 0
    leftovers: int = 0
    spans: int = 0
    logs: int = 0
    warnings: int = 0
    rejected: int = 0
    # The names of the formats found, by file.
    formats: dict[str, dict[str, None]] = field(default_factory=dict)
    _said: set[tuple[str, str]] = field(default_factory=set)

    def reject(self, place: Place, reason: str) -> None:
        self.rejected += 1
        self.say(place, reason)

    def warn(self, place: Place, text: str) -> None:
        self.warnings += 1
        self.say(place, f"warning: {text}")

    def warn_once(self, place: Place, text: str) -> None:
        """For what is likely to hold of every line of a file."""
        if (place.path, text) not in self._said:
            if len(self._said) < MAX_REMEMBERED_WARNINGS:
                self._said.add((place.path, text))
            self.warn(place, text)

    def say(self, place: Place, text: str) -> None:
        item = f" (item {place.item:,} of this line)" if place.item > 1 else ""
        warn(f"{place.path}:{place.line}: {text}{item}")

    def summary(self, new_label: str = "New traces") -> str:
        counts = {
            new_label: self.new,
            "Replaced": self.replaced,
            "Already there": self.duplicates,
            "Deleted earlier": self.deleted,
            "Stray traces removed": self.leftovers,
            "OpenTelemetry spans": self.spans,
            "Log records": self.logs,
            "Warnings": self.warnings,
            "Rejected": self.rejected,
        }
        said = [f"{label}: {count:,}." for label, count in counts.items() if count]
        return " ".join(said) or "Nothing was imported."
