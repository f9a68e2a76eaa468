"""Learns a judge from a monitor's words, its agent's traces and its corrections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.checks import Happened, tool_id
from tracewatch_learning.judging.encoder import Encoder
from tracewatch_learning.judging.events import Kind
from tracewatch_learning.judging.faults import learn_critic
from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.judge import Finder, Judge
from tracewatch_learning.judging.manners import learn_manner, named_manner
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.refinement import Kernel, refine
from tracewatch_learning.judging.spelling import repair_spelling
from tracewatch_learning.judging.stated import duty_checks, event_checks
from tracewatch_learning.judging.templates import TEMPLATES
from tracewatch_learning.judging.toolbox import Toolbox
from tracewatch_learning.judging.topic import learn_topic
from tracewatch_learning.judging.words import Reading, Words, read_words

ENOUGH_RETAINED = 500
MAX_RETAINED = 2_000
MAX_EXAMPLES = 1_000  # The newest.
ASIDE = 0.25
TOOL_SAMPLE = 600
TOOL_POS, TOOL_NEG, TOOL_HIGH = 1.0, 0.4, 0.1
TOOL_COS = 0.5

ANSWERS = Kernel(
    {"request": 0.1, "reply": 0.05, "request_terms": 0.15, "other_terms": 0.05, "events": 0.15},
    focus=0.2,
    twins=0.3,
    threshold=0.3,
    offset=0.02,
    noise=0.15,
)
TOOL_USE = Kernel(
    {"request": 0.1, "request_terms": 0.1, "events": 0.05},
    focus=0.1,
    twins=0,
    threshold=0.0,
    offset=0.0,
    noise=0.5,
)
ADVICE = (
    "The words state nothing that can be checked exactly, so faults are only suspected. To write "
    "issues, name a tool that must, must not or must first be called, mark at least three fitting "
    "traces as wrong and three as right, or configure an LLM teacher."
)


@dataclass(frozen=True, slots=True)
class Example:
    features: Features
    fits: bool
    occurrence: bool | None = None  # None when the answer did not say.
    weight: float = 1.0  # Below 1 for an answer less sure than the user's, such as an LLM's.


def learn(
    encoder: Encoder,
    words: Words,
    retained: Sequence[Features] = (),
    examples: Sequence[Example] = (),
) -> Judge:
    examples = examples[-MAX_EXAMPLES:]
    # Examples come first, so an example's position is its row.
    batch = Batch([*(example.features for example in examples), *retained[:MAX_RETAINED]])
    weights = np.array([example.weight for example in examples])
    toolbox = Toolbox(encoder, batch)
    reading = read_words(repair_spelling(encoder, words, batch))

    finder, tool = _from_words(encoder, words, reading, batch, toolbox)
    if examples:
        fits = np.array([example.fits for example in examples])
        refinement, _ = refine(finder.guess(batch), np.arange(len(fits)), fits, weights, ANSWERS)
        finder.refinements.append(refinement)
    if words.kind == "signal":
        return Judge(finder, None, None)

    rows = np.flatnonzero([e.fits and e.occurrence is not None for e in examples])
    wrong = np.array([bool(example.occurrence) for example in examples], np.bool_)[rows]
    stated = duty_checks(reading.duties, toolbox)
    critic = learn_critic(finder.guess(batch), stated, tool, rows, wrong, weights[rows])
    can_prove = critic.proofs or critic.model_proves_from is not None
    return Judge(finder, critic, None if can_prove else ADVICE)


def _from_words(
    encoder: Encoder, words: Words, reading: Reading, batch: Batch, toolbox: Toolbox
) -> tuple[Finder, str | None]:
    template = TEMPLATES[words.template] if words.template else None
    if template and template.event:
        return Finder(checks=[Happened(template.event)]), None
    checks = (
        [] if template or reading.speaker == Speaker.USER else event_checks(reading.event, toolbox)
    )
    if words.kind == "tool" and reading.speaker is None:
        checks = []
    manner = words.template or named_manner(reading.event, reading.speaker)
    if manner or checks:
        patterns = (
            [learn_manner(encoder, manner)]
            if manner and (not checks or checks == [Happened(Kind.PLANTED)])
            else []
        )
        about = (
            re.search(r"\b(?:about|over|regarding) (.+)", reading.event[0])
            if reading.event and not checks
            else None
        )
        topic = [learn_topic(encoder, [about[1]], Speaker.USER, batch, -0.1)] if about else []
        return Finder(patterns, checks, topic), None

    handicaps = (
        {Speaker.USER: 0, Speaker.AGENT: ASIDE, Speaker.TOOL: ASIDE}
        if reading.speaker is None
        else {reading.speaker: 0}
    )
    finder = Finder(
        [learn_topic(encoder, reading.event, s, batch, h) for s, h in handicaps.items()]
    )
    tool = toolbox.described(" ".join(reading.event + reading.duties), TOOL_COS)
    if tool and toolbox.label(tool):
        _learn_from_tool_use(finder, batch, tool)
        return finder, toolbox.label(tool)
    return finder, None


def _learn_from_tool_use(finder: Finder, batch: Batch, tool: str) -> None:
    """Requests that led the agent to the tool show how users really ask for it."""
    used = np.array([(Kind.CALLED, tool_id(tool)) in facts for facts in batch.facts])
    guess = finder.guess(batch)
    shuffled = np.random.default_rng(0).permutation(len(batch))
    rows = shuffled[:TOOL_SAMPLE]
    weights = np.where(used, TOOL_POS, np.where(guess.belief > 0, TOOL_HIGH, TOOL_NEG))
    finder.refinements.append(refine(guess, rows, used[rows], weights[rows], TOOL_USE)[0])
