"""Finds facts in attributes, under whichever name a sender gives them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

# For each fact, its names. Of those that are present, the first wins.
Names = Mapping[str, tuple[str, ...]]


class Vocabulary:
    def __init__(self, names: Names) -> None:
        self._facts = {name: fact for fact in names for name in dict.fromkeys(names[fact])}
        self._known = frozenset(self._facts)
        # An instrumentation uses the same few sets of names over and over.
        self._choose = lru_cache(1024)(self._choose_names)

    def knows_any(self, attributes: Mapping[str, Any]) -> bool:
        return not self._known.isdisjoint(attributes)

    def locate(self, attributes: Mapping[str, Any]) -> Mapping[str, str]:
        """The name under which `attributes` holds each fact that it has."""
        present = self._known.intersection(attributes)
        if not all(attributes.values()):
            present = frozenset(name for name in present if attributes[name] not in (None, ""))
        return self._choose(present)

    def read(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        return {fact: attributes[name] for fact, name in self.locate(attributes).items()}

    def _choose_names(self, present: frozenset[str]) -> Mapping[str, str]:
        return {fact: name for name, fact in reversed(self._facts.items()) if name in present}
