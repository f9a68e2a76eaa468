"""Learns a judge from a monitor's words, its agent's traces and its corrections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tracewatch_learning.judging.batch import Batch
from tracewatch_learning.judging.checks import ANY_TOOL, Check, Happened, Skipped, ToolId, tool_id
from tracewatch_learning.judging.encoder import Encoder
from tracewatch_learning.judging.events import Kind
from tracewatch_learning.judging.faults import learn_critic
from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.judge import Finder, Judge
from tracewatch_learning.judging.manners import learn_manner, named_manner
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.refinement import Answers, Kernel, refine
from tracewatch_learning.judging.spelling import repair_spelling
from tracewatch_learning.judging.stated import duty_checks, event_checks, occasions
from tracewatch_learning.judging.templates import TEMPLATES
from tracewatch_learning.judging.toolbox import Toolbox
from tracewatch_learning.judging.topic import learn_topic
from tracewatch_learning.judging.words import Reading, Words, read_words

ENOUGH_RETAINED = 500
MAX_RETAINED = 2_000
MAX_EXAMPLES = 1_000  # The newest.

# When the words name no speaker, the agent and its tools need this much more evidence than users.
ASIDE = 0.2
SIDE_TOPIC = -0.1  # And the topic of "angry about delivery" needs this much less.
# A scenario less like the tool than this is narrower than the tool's use, or something else.
MIN_TOOL_LIKENESS = 0.6
TOOL_SAMPLE = 600
ROUTINE = 0.3  # A tool called in more of the traces for other requests is no sign of this one.
FEW_USES, MANY_USES = 10, 40  # Below the first nothing is learned from them, at the second all.
UNUSED_WEIGHT = 0.5  # Agents do skip tools, so a request without the call says less.

ANSWERS = Kernel(
    {"request": 0.2, "reply": 0.1, "request_terms": 0.2, "other_terms": 0.4, "events": 0.4},
    focus=0.4,
    twins=0.4,
    offset=0.03,
    noise=0.18,
)
# Whether a scenario happened hardly depends on what the agent then did.
SCENARIO_ANSWERS = replace(ANSWERS, parts=ANSWERS.parts | {"other_terms": 0.1, "events": 0.1})
# And whether a check's finding matters hardly depends on what the user said.
CHECK_ANSWERS = replace(ANSWERS, parts=ANSWERS.parts | {"request_terms": 0}, focus=0, twins=0)
TOOL_USE = Kernel({"request": 0.3, "request_terms": 0.3}, focus=1.0, twins=0, offset=0, noise=0.5)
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
    proposed: Sequence[str] = (),
) -> Judge:
    """`proposed` are duties in CHECK_LANGUAGE, which prove nothing until examples bear them out."""
    examples = examples[-MAX_EXAMPLES:]
    # Examples come first, so an example's position is its row.
    batch = Batch([*(example.features for example in examples), *retained[:MAX_RETAINED]])
    toolbox = Toolbox(encoder, batch)
    reading = read_words(repair_spelling(encoder, words, batch))
    tool = toolbox.described(*reading.event, *reading.duties)

    finder = (
        _templated(encoder, words)
        or _recognised(encoder, reading, batch, toolbox)
        or _topical(encoder, reading, batch, toolbox, tool)
    )
    if examples:
        kernel = ANSWERS if words.kind == "signal" else SCENARIO_ANSWERS
        answers = _answers(examples, [example.fits for example in examples])
        guess = finder.guess(batch)
        finder.answers, _ = refine(guess, answers, kernel if finder.patterns else CHECK_ANSWERS)
    if words.kind == "signal":
        return Judge(finder, None, None)

    stated = duty_checks(reading.duties, toolbox, tool)
    hunches: list[Check] = [*duty_checks([duty.lower() for duty in proposed], toolbox, None)]
    if tool and finder.tool is not None and Happened(Kind.CALLED, finder.tool) not in stated:
        hunches.append(Skipped(finder.tool, toolbox.label(tool)))
    critic = learn_critic(
        finder.guess(batch),
        stated,
        hunches,
        _answers(examples, [example.occurrence if example.fits else None for example in examples]),
    )
    can_prove = critic.proofs or critic.model_proves_from is not None
    return Judge(finder, critic, None if can_prove else ADVICE)


def _answers(examples: Sequence[Example], truths: Sequence[bool | None]) -> Answers:
    rows = np.flatnonzero([truth is not None for truth in truths])
    weights = np.array([example.weight for example in examples])
    return Answers(rows, np.array([bool(truth) for truth in truths], np.bool_)[rows], weights[rows])


def _templated(encoder: Encoder, words: Words) -> Finder | None:
    if words.template is None:
        return None
    if event := TEMPLATES[words.template].event:
        return Finder(checks=[Happened(event)])
    return Finder([learn_manner(encoder, words.template)])


def _recognised(
    encoder: Encoder, reading: Reading, batch: Batch, toolbox: Toolbox
) -> Finder | None:
    """For words about a trace's structure or a way of speaking."""
    if reading.always:
        return None
    checks = [] if reading.speaker == Speaker.USER else event_checks(reading.event, toolbox)
    manner = named_manner(reading.event, reading.speaker)
    if checks and checks != [Happened(Kind.PLANTED)]:
        return Finder(checks=checks)
    if manner is None:
        return Finder(checks=checks) if checks else None
    about = re.search(r"\b(?:about|over|regarding) (.+)", reading.event[0])
    topic = [learn_topic(encoder, [about[1]], Speaker.USER, batch, SIDE_TOPIC)] if about else []
    return Finder([learn_manner(encoder, manner)], checks, topic)


def _topical(
    encoder: Encoder, reading: Reading, batch: Batch, toolbox: Toolbox, tool: str | None
) -> Finder:
    handicaps = {Speaker.USER: 0, Speaker.AGENT: ASIDE, Speaker.TOOL: ASIDE}
    if reading.speaker is not None:
        handicaps = {reading.speaker: 0}
    finder = Finder(
        [learn_topic(encoder, reading.event, s, batch, h) for s, h in handicaps.items()]
    )
    if reading.always:
        finder.checks = occasions(reading.duties, toolbox)
    if tool and toolbox.likeness(reading.event, tool) >= MIN_TOOL_LIKENESS:
        _learn_from_tool_use(finder, batch, tool_id(tool))
    return finder


def _learn_from_tool_use(finder: Finder, batch: Batch, tool: ToolId) -> None:
    """The requests that led the agent to the tool show how users really ask for it."""
    guess, used = finder.guess(batch), batch.called(tool)
    if (used & (guess.belief < 0)).sum() > ROUTINE * len(batch):
        return
    finder.tool = tool
    if used.sum() < FEW_USES:
        return
    # A likely request on which the agent did nothing may be the very fault to find.
    telling = np.flatnonzero(batch.called(ANY_TOOL) | (guess.belief < 0))
    rows = np.random.default_rng(0).permutation(telling)[:TOOL_SAMPLE]
    weights = np.where(used, 1, UNUSED_WEIGHT * min(1, used.sum() / MANY_USES))
    finder.usage, _ = refine(guess, Answers(rows, used[rows], weights[rows]), TOOL_USE)
