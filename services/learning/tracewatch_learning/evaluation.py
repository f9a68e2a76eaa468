"""Measures the judge against labelled traces, on traces that it did not learn from."""

import random
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import msgspec

from tracewatch_learning.judging import (
    Encoder,
    Example,
    Features,
    Judge,
    Verdict,
    Words,
    assess,
    choose_for_review,
    learn,
)

REVIEW_ROUND = 10  # Answers given between two recalibrations.


class LabelledMonitor(msgspec.Struct, frozen=True):
    agent_name: str
    name: str
    fits: frozenset[str]
    kind: Literal["signal", "tool"] = "signal"
    expected_behavior: str = ""
    seed_hint: str = ""
    template: str | None = None
    occurrences: frozenset[str] = frozenset()

    @property
    def words(self) -> Words:
        return Words(self.name, self.kind, self.expected_behavior, self.seed_hint, self.template)


@dataclass(frozen=True, slots=True)
class Tally:
    right: int
    flagged: int
    true: int

    @classmethod
    def of(cls, flagged: Iterable[str], true: frozenset[str]) -> "Tally":
        flagged = set(flagged)
        return cls(len(flagged & true), len(flagged), len(true))

    @property
    def precision(self) -> float | None:
        return self.right / self.flagged if self.flagged else None

    @property
    def recall(self) -> float | None:
        return self.right / self.true if self.true else None

    @property
    def f1(self) -> float | None:
        return 2 * self.right / (self.flagged + self.true) if self.true else None


@dataclass(frozen=True, slots=True)
class Accuracy:
    fits: Tally
    occurrences: Tally


def evaluate(
    encoder: Encoder,
    monitor: LabelledMonitor,
    traces: Mapping[str, Features],
    groups: Mapping[str, str],
    reviews: int,
    seed: int = 0,
) -> tuple[Accuracy, Accuracy]:
    """Accuracy from words alone and after `reviews` answers. Each half judges the other."""
    before: dict[str, Verdict] = {}
    after: dict[str, Verdict] = {}
    first, second = _halves(traces, groups, seed)
    for taught, tested in ((first, second), (second, first)):
        judges = list(_reviewed_judges(encoder, monitor, taught, reviews))
        early, late = assess([judges[0], judges[-1]], list(tested.values()))
        before.update(zip(tested, early, strict=True))
        after.update(zip(tested, late, strict=True))
    return _accuracy(monitor, before), _accuracy(monitor, after)


def _halves(
    traces: Mapping[str, Features], groups: Mapping[str, str], seed: int
) -> tuple[dict[str, Features], dict[str, Features]]:
    names = sorted({groups.get(trace_id, trace_id) for trace_id in traces})
    chosen = set(random.Random(seed).sample(names, len(names) // 2))
    first = {i: trace for i, trace in traces.items() if groups.get(i, i) in chosen}
    return first, {i: trace for i, trace in traces.items() if i not in first}


def _reviewed_judges(
    encoder: Encoder, monitor: LabelledMonitor, traces: Mapping[str, Features], reviews: int
) -> Iterator[Judge]:
    """The judge at first, and after each round in which the labels answer its review queue."""
    retained, waiting = list(traces.values()), list(traces)
    examples: list[Example] = []
    yield (judge := learn(encoder, monitor.words, retained))
    for answered in range(0, reviews, REVIEW_ROUND):
        limit = min(REVIEW_ROUND, reviews - answered)
        reviewed = [example.features for example in examples]
        positions = choose_for_review(judge, [traces[i] for i in waiting], limit, reviewed)
        for trace_id in [waiting[position] for position in positions]:
            waiting.remove(trace_id)
            fits, wrong = trace_id in monitor.fits, trace_id in monitor.occurrences
            examples.append(Example(traces[trace_id], fits, wrong))
        yield (judge := learn(encoder, monitor.words, retained, examples))


def _accuracy(monitor: LabelledMonitor, verdicts: Mapping[str, Verdict]) -> Accuracy:
    return Accuracy(
        Tally.of((i for i, verdict in verdicts.items() if verdict.fits), monitor.fits),
        Tally.of((i for i, verdict in verdicts.items() if verdict.occurrence), monitor.occurrences),
    )
