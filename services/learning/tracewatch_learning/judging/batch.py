"""The features of many traces as arrays, built once and shared by every judge."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tracewatch_learning.judging.checks import Check, Happened, ToolId, first_event, index_events
from tracewatch_learning.judging.encoder import WIDTH, Floats, unit
from tracewatch_learning.judging.events import Kind
from tracewatch_learning.judging.features import Features, unpack
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.terms import digest

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

LONG = 12  # Passages, from which all traces count as equally long.
LENGTHS = (2, 4, 6, 8, 12, 16)  # That a user said more than so many passages counts as an event.
SKETCH_WIDTH = 1024
# The parts of a trace's profile, and their widths.
PARTS = {
    "request": WIDTH,
    "reply": WIDTH,
    "request_terms": SKETCH_WIDTH,
    "other_terms": SKETCH_WIDTH,
    "events": SKETCH_WIDTH,
}


class Batch:
    def __init__(self, traces: Sequence[Features]) -> None:
        self.traces = traces
        self.facts = [index_events(trace.events) for trace in traces]

        sizes = np.array([len(trace.speakers) for trace in traces], np.intp)
        self.starts = np.cumsum(sizes) - sizes
        self.trace_of = np.repeat(np.arange(len(traces)), sizes)
        self.speakers = np.frombuffer(b"".join(trace.speakers for trace in traces), np.uint8)
        self.vectors = unpack(b"".join(trace.vectors for trace in traces))
        _, voice, passages = np.unique(
            self.trace_of * len(Speaker) + self.speakers, return_inverse=True, return_counts=True
        )
        # The log of how many passages the same speaker has in the same trace.
        self.length = np.log(np.minimum(passages, LONG))[voice]

        bags = [bag for trace in traces for bag in trace.terms]
        self._terms = np.frombuffer(b"".join(bags), "<u4")
        self.vocabulary, self.term_at = np.unique(self._terms, return_inverse=True)
        self.passage_at = np.repeat(np.arange(len(bags)), [len(bag) // 4 for bag in bags])

    def __len__(self) -> int:
        return len(self.traces)

    def found_by(self, checks: list[Check]) -> Mask:
        return np.array([first_event(checks, facts) is not None for facts in self.facts], np.bool_)

    def called(self, tool: ToolId) -> Mask:
        return self.found_by([Happened(Kind.CALLED, tool)])

    def sum_terms(self, weights: dict[int, float]) -> Floats:
        """For each passage, the sum of its terms' weights."""
        terms = np.fromiter(weights, np.uint32, len(weights))
        _, ours, theirs = np.intersect1d(self.vocabulary, terms, True, return_indices=True)
        known = np.zeros(len(self.vocabulary))
        known[ours] = np.fromiter(weights.values(), float, len(weights))[theirs]
        return np.bincount(self.passage_at, known[self.term_at], len(self.vectors)).astype(float)

    def highest(self, scores: Floats) -> Floats:
        """For each trace, the highest score among its passages."""
        return np.maximum.reduceat(scores, self.starts)

    def best(self, scores: Floats) -> Indices:
        """For each trace, the position of the passage with that score."""
        tops = np.flatnonzero(scores == self.highest(scores)[self.trace_of])
        return tops[np.searchsorted(tops, self.starts)]

    @cached_property
    def profiles(self) -> Floats:
        """Each whole trace as one row: a unit vector for each of PARTS."""
        by_user = self.speakers[self.passage_at] == Speaker.USER
        owners = self.trace_of[self.passage_at]
        facts = [
            (i, digest(f"{kind}{tool}"))
            for i, known in enumerate(self.facts)
            for kind, tool in known
            if kind != Kind.LAST_CALL
        ]
        facts += [
            (i, digest(f"over {length}"))
            for i, trace in enumerate(self.traces)
            for length in LENGTHS
            if trace.speakers.count(Speaker.USER) > length
        ]
        fact_owners, fact_hashes = np.array(facts, np.intp).reshape(-1, 2).T
        parts = [
            self._sum(Speaker.USER),
            self._sum(Speaker.AGENT),
            self._sketch(owners[by_user], self._terms[by_user]),
            self._sketch(owners[~by_user], self._terms[~by_user]),
            self._sketch(fact_owners, fact_hashes),
        ]
        return np.hstack([unit(part) for part in parts])

    def _sum(self, speaker: Speaker) -> Floats:
        spoken = self.vectors * (self.speakers == speaker)[:, None]
        sums = [
            spoken[s : s + len(t.speakers)].sum(axis=0)
            for s, t in zip(self.starts, self.traces, strict=True)
        ]
        return np.array(sums).reshape(-1, WIDTH)

    def _sketch(self, owners: Indices, hashes: NDArray[np.integer]) -> Floats:
        sketch = np.zeros((len(self), SKETCH_WIDTH), np.float32)
        sketch[owners, hashes % SKETCH_WIDTH] = np.where(hashes >> 31, -1, 1)
        return sketch
