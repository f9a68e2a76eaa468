"""Measures the judge against labelled traces, on traces that it did not learn from."""

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Literal, TypeVar

import msgspec

from tracewatch.traces.v1.conversation_pb2 import Conversation
from tracewatch_common.errors import InvalidInput, SetupError
from tracewatch_learning import judging
from tracewatch_learning.judging import Encoder, Example, Features, Judge, Verdict, Words
from tracewatch_learning.settings import LearningSettings

T = TypeVar("T")
Traces = Mapping[str, Features]
Row = dict[str, str | float | None]

REVIEW_ROUND = 10  # Answers given between two recalibrations.
BATCH_SIZE = 128


class LabelledMonitor(msgspec.Struct, frozen=True):
    agent_name: str
    name: str
    fits: frozenset[str]
    kind: Literal["signal", "tool"] = "signal"
    expected_behavior: str = ""
    seed_hint: str = ""
    template: str | None = None
    occurrences: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if self.template is not None and self.template not in judging.TEMPLATES:
            raise ValueError(f"there is no template {self.template!r}")
        if self.occurrences and self.kind != "tool":
            raise ValueError('only a monitor of the kind "tool" has occurrences')
        if strays := self.occurrences - self.fits:
            raise ValueError(f"the occurrence {min(strays)!r} is not among the fits")

    @property
    def words(self) -> Words:
        return Words(self.name, self.kind, self.expected_behavior, self.seed_hint, self.template)


@dataclass(slots=True)
class Tally:
    judged: int = 0
    true: int = 0
    flagged: int = 0
    right: int = 0

    def count(self, flagged: bool, true: bool) -> None:
        self.judged += 1
        self.true += true
        self.flagged += flagged
        self.right += flagged and true

    def figures(self) -> dict[str, float | None]:
        return {
            "precision": self.right / self.flagged if self.flagged else None,
            "recall": self.right / self.true if self.true else None,
            "f1": 2 * self.right / (self.flagged + self.true) if self.true else None,
            "flagged": self.flagged / self.judged,
        }


# What was counted ("fits" or "occurrences"), and when ("words" or "reviewed").
Tallies = dict[tuple[str, str], Tally]


def evaluate_folder(
    folder: Path, conversations: Iterable[Conversation], reviews: int, splits: int
) -> list[Row]:
    monitors = _read(folder / "monitors.json", list[LabelledMonitor])
    has_groups = (folder / "groups.json").exists()
    groups = _read(folder / "groups.json", dict[str, str]) if has_groups else {}
    encoder = _encoder()
    agents = features_by_agent(encoder, iter(conversations))
    for monitor in monitors:
        _check_labels(monitor, agents[monitor.agent_name])
    return evaluate_all(encoder, monitors, agents, groups, reviews, splits)


def evaluate_all(
    encoder: Encoder,
    monitors: Iterable[LabelledMonitor],
    agents: Mapping[str, Traces],
    groups: Mapping[str, str],
    reviews: int,
    splits: int,
) -> list[Row]:
    """A row for each monitor, count and stage, then their means."""
    results = [
        (monitor, evaluate(encoder, monitor, agents[monitor.agent_name], groups, reviews, splits))
        for monitor in monitors
    ]
    rows: list[Row] = [
        {"monitor": monitor.name, "counted": counted, "stage": stage, **tally.figures()}
        for monitor, tallies in results
        for (counted, stage), tally in sorted(tallies.items(), key=lambda item: item[0][0])
    ]
    return rows + list(_means([tallies for _, tallies in results]))


def evaluate(
    encoder: Encoder,
    monitor: LabelledMonitor,
    traces: Traces,
    groups: Mapping[str, str],
    reviews: int,
    splits: int,
) -> Tallies:
    """In each split, a judge learned on either half is tested on the other."""
    tallies: Tallies = defaultdict(Tally)
    for seed in range(splits):
        first, second = _halves(traces, groups, seed)
        for taught, tested in ((first, second), (second, first)):
            judges = _judges(encoder, monitor, taught, reviews)
            found = judging.assess(list(judges.values()), list(tested.values()))
            for stage, verdicts in zip(judges, found, strict=True):
                _count(tallies, stage, monitor, dict(zip(tested, verdicts, strict=True)))
    return tallies


def _read(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), shape)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InvalidInput(f"Cannot read {path}: {error}") from None


def _encoder() -> Encoder:
    settings = LearningSettings.load()
    try:
        return judging.load_encoder(settings.model_dir, settings.model_cache_dir)
    except judging.EncoderUnavailableError as error:
        raise SetupError(str(error)) from None


def features_by_agent(
    encoder: Encoder, conversations: Iterator[Conversation]
) -> Mapping[str, Traces]:
    agents: dict[str, dict[str, Features]] = defaultdict(dict)
    while batch := list(islice(conversations, BATCH_SIZE)):
        for conversation, features in zip(
            batch, judging.extract_features(encoder, batch), strict=True
        ):
            if conversation.id in agents[conversation.name]:
                raise InvalidInput(f"Two traces have the id {conversation.id!r}")
            agents[conversation.name][conversation.id] = features
    return agents


def _check_labels(monitor: LabelledMonitor, traces: Traces) -> None:
    if not traces:
        raise InvalidInput(f"No trace is of the agent {monitor.agent_name!r}")
    if strays := (monitor.fits | monitor.occurrences) - traces.keys():
        raise InvalidInput(f"{monitor.name!r} labels {min(strays)!r}, not a trace of its agent")


def _halves(traces: Traces, groups: Mapping[str, str], seed: int) -> tuple[Traces, Traces]:
    names = sorted({groups.get(trace_id, trace_id) for trace_id in traces})
    chosen = set(random.Random(seed).sample(names, len(names) // 2))
    first = {i: trace for i, trace in traces.items() if groups.get(i, i) in chosen}
    return first, {i: trace for i, trace in traces.items() if i not in first}


def _judges(
    encoder: Encoder, monitor: LabelledMonitor, traces: Traces, reviews: int
) -> dict[str, Judge]:
    """The judge from words alone, and after the labels have answered its review queue."""
    waiting = list(islice(traces, judging.MAX_RETAINED))
    retained = [traces[trace_id] for trace_id in waiting]
    examples: list[Example] = []
    judge = judging.learn(encoder, monitor.words, retained)
    judges = {"words": judge}
    for answered in range(0, reviews, REVIEW_ROUND):
        positions = judging.choose_for_review(
            judge,
            [traces[trace_id] for trace_id in waiting],
            min(REVIEW_ROUND, reviews - answered),
            [example.features for example in examples],
        )
        for trace_id in [waiting[position] for position in positions]:
            waiting.remove(trace_id)
            fits, wrong = trace_id in monitor.fits, trace_id in monitor.occurrences
            examples.append(Example(traces[trace_id], fits, wrong))
        judge = judges["reviewed"] = judging.learn(encoder, monitor.words, retained, examples)
    return judges


def _count(
    tallies: Tallies, stage: str, monitor: LabelledMonitor, verdicts: Mapping[str, Verdict]
) -> None:
    for trace_id, verdict in verdicts.items():
        tallies["fits", stage].count(verdict.fits, trace_id in monitor.fits)
        if monitor.kind == "tool":
            tallies["occurrences", stage].count(verdict.occurrence, trace_id in monitor.occurrences)


def _means(results: Sequence[Tallies]) -> Iterator[Row]:
    """Each figure is averaged over the monitors that have it."""
    keys = dict.fromkeys(key for tallies in results for key in tallies)
    for counted, stage in keys:
        figures = [t[counted, stage].figures() for t in results if (counted, stage) in t]
        known = {name: [v for f in figures if (v := f[name]) is not None] for name in figures[0]}
        means = {name: fmean(values) if values else None for name, values in known.items()}
        yield {"monitor": "Mean", "counted": counted, "stage": stage, **means}
