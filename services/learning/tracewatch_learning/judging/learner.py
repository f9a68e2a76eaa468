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
from tracewatch_learning.judging.judge import SURE, Finder, Judge
from tracewatch_learning.judging.manners import learn_manner, named_manner
from tracewatch_learning.judging.paraphrases import SAME, likenesses
from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.refinement import Answers, Guess, Kernel, refine
from tracewatch_learning.judging.spelling import repair_spelling
from tracewatch_learning.judging.stated import duty_checks, event_checks, occasions
from tracewatch_learning.judging.templates import TEMPLATES
from tracewatch_learning.judging.toolbox import Toolbox
from tracewatch_learning.judging.topic import learn_topic
from tracewatch_learning.judging.words import Reading, Words, keywords, read_words

ENOUGH_RETAINED = 500
MAX_RETAINED = 2_000
MAX_EXAMPLES = 1_000  # The newest.

# When the words name no speaker, the agent and its tools need this much more evidence than users.
ASIDE = 0.2
ECHO = -0.15  # When they name the user, a reply needs this much less to lend the request weight.
SIDE_TOPIC = -0.1  # And so does the topic of "angry about delivery".
ABOUT = re.compile(r" (?:about|over|regarding|with(?! (?:the |our )?(?:service|help|support))) ")
SAME_SUBJECT = 0.3  # A cosine between a behavior's name and its scenario.
# A scenario less like the tool than this is narrower than the tool's use, or something else.
MIN_TOOL_LIKENESS = 0.6
RELATED_TOOL = 0.25  # A tool this much like the scenario may yet prove to serve it.
# How near the top its callers must then rank, and if the words speak of the tool.
SERVES, SERVES_IF_NAMED = 0.96, 0.88
TOOL_SAMPLE = 600
ROUTINE = 0.3  # A tool called in more of the traces for other requests is no sign of this one.
FEW_USES, MANY_USES = 10, 40  # Below the first nothing is learned from them, at the second all.
UNUSED_WEIGHT = 0.5  # Agents do skip tools, so a request without the call says less.

ANSWERS = Kernel(
    {"request": 0.2, "reply": 0.25, "request_terms": 0.2, "other_terms": 0.4, "events": 0.4},
    focus=0.4,
    twins=0.2,
    offset=0.03,
    noise=0.14,
    # Review asks mostly about near misses, and a full "no" to each would drag the fits down too.
    yes=1.25,
    no=-0.65,
)
# Whether a scenario happened hardly depends on what the agent then did.
SCENARIO_ANSWERS = replace(
    ANSWERS, parts=ANSWERS.parts | {"reply": 0.1, "other_terms": 0.1, "events": 0.1}
)
# And whether a check's finding matters hardly depends on what the user said.
CHECK_ANSWERS = replace(
    ANSWERS, parts=ANSWERS.parts | {"request_terms": 0}, focus=0, twins=0, no=-0.5
)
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
    # Examples are no fair sample of the traffic, so they shape the first guess only if it is scant.
    is_scant = len(retained) < len(examples) or not examples
    traffic = batch if is_scant else Batch(retained[:MAX_RETAINED])
    toolbox = Toolbox(encoder, batch)
    reading = read_words(repair_spelling(encoder, words, batch))
    tool = toolbox.described(*reading.event, *reading.duties)
    if words.kind == "tool" and not reading.always:
        reading = _with_name(encoder, reading)

    finder = (
        _templated(encoder, words)
        or _recognised(encoder, reading, traffic, toolbox)
        or _topical(encoder, reading, traffic, toolbox, tool)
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
    if tool and finder.tool == tool_id(tool) and Happened(Kind.CALLED, finder.tool) not in stated:
        hunches.append(Skipped(finder.tool, toolbox.label(tool)))
    critic = learn_critic(
        finder.guess(batch),
        stated,
        hunches,
        _answers(examples, [example.occurrence if example.fits else None for example in examples]),
    )
    can_prove = critic.proofs or critic.model_proves_from is not None
    return Judge(finder, critic, None if can_prove else ADVICE)


def _with_name(encoder: Encoder, reading: Reading) -> Reading:
    """A behavior's name often sums up its scenario, but may as well be "Be careful"."""
    name, event = encoder.embed(
        [" ".join(keywords(" ".join(c))) for c in (reading.name, reading.event)]
    )
    return (
        replace(reading, event=reading.event + reading.name)
        if name @ event > SAME_SUBJECT
        else reading
    )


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
    by_user = reading.speaker == Speaker.USER
    checks = [] if by_user else event_checks(reading.event + reading.sentences, toolbox)
    if checks and checks != [Happened(Kind.PLANTED)]:
        return Finder(checks=checks)
    meant, likeness = next(iter(likenesses(encoder, reading.event).items()))
    if not (checks or by_user) and likeness >= SAME and meant in set(Kind):
        return Finder(checks=[Happened(Kind(meant))])
    # "Angry about delivery" is a manner, and a topic besides.
    head, *about = ABOUT.split(reading.event[0] if reading.event else "", maxsplit=1)
    if keywords(" ".join(about)) and (manner := named_manner(encoder, [head], reading.speaker)):
        topic = learn_topic(encoder, about, Speaker.USER, batch, SIDE_TOPIC)
        return Finder([learn_manner(encoder, manner)], checks, [topic])
    if manner := named_manner(encoder, reading.event, reading.speaker):
        return Finder([learn_manner(encoder, manner)], checks)
    return Finder(checks=checks) if checks else None


def _topical(
    encoder: Encoder, reading: Reading, batch: Batch, toolbox: Toolbox, tool: str | None
) -> Finder:
    handicaps = {Speaker.USER: 0, Speaker.AGENT: ASIDE, Speaker.TOOL: ASIDE}
    if reading.speaker is not None:
        handicaps = {reading.speaker: 0}
    finder = Finder(
        [learn_topic(encoder, reading.event, s, batch, h) for s, h in handicaps.items()]
    )
    if reading.speaker == Speaker.USER:
        others = (Speaker.AGENT, Speaker.TOOL)
        finder.echoes = [learn_topic(encoder, reading.event, s, batch, ECHO) for s in others]
    if reading.always:
        finder.checks = occasions(reading.duties, toolbox)
    if not (tool and toolbox.likeness(reading.event, tool) >= MIN_TOOL_LIKENESS):
        tool = _serving_tool(finder.guess(batch), reading, toolbox, tool)
    if tool:
        _learn_from_tool_use(finder, batch, tool_id(tool))
    return finder


def _serving_tool(
    guess: Guess, reading: Reading, toolbox: Toolbox, named: str | None
) -> str | None:
    """A tool that most fits lead to, and that is called only for requests that nearly fit."""
    fits, standing = guess.belief > 0, guess.belief.argsort().argsort() / max(len(guess.batch), 1)
    if not (guess.belief >= SURE).any():
        return None
    closeness = {}
    for tool in toolbox.names:
        used = guess.batch.called(tool_id(tool))
        if used.sum() >= FEW_USES and used[fits].mean() >= 0.5 and used.mean() <= ROUTINE:
            # 1 if the traces that call it are the very likeliest, and 0.5 if they are any.
            rank = (standing[used].mean() - used.mean() / 2) / (1 - used.mean())
            is_related = tool == named or toolbox.likeness(reading.event, tool) >= RELATED_TOOL
            if is_related and rank >= (SERVES_IF_NAMED if tool == named else SERVES):
                closeness[tool] = rank
    return max(closeness, key=closeness.__getitem__, default=None)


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
