"""While a monitor learns, the teacher writes its rubric and labels a bounded sample of traces."""

import asyncio
from collections.abc import Sequence

from tracewatch.traces.v1.conversation_pb2 import Conversation
from tracewatch_common.database import Database
from tracewatch_learning.judging import Example, assess, choose_for_review
from tracewatch_learning.registry import agent_of, find_monitor
from tracewatch_learning.tables import Row
from tracewatch_learning.workshop.examples import TEACHER_WEIGHT, save_teacher_labels
from tracewatch_learning.workshop.feature_store import FeatureStore
from tracewatch_learning.workshop.growth import tools_to_remember
from tracewatch_learning.workshop.material import Material
from tracewatch_learning.workshop.messages import words_of
from tracewatch_learning.workshop.teacher import probation
from tracewatch_learning.workshop.teacher.client import Teacher
from tracewatch_learning.workshop.teacher.prompts import (
    DISMISSED,
    READING_INSTRUCTIONS,
    RUBRIC_INSTRUCTIONS,
    Reading,
    Rubric,
    TraceQuestion,
    ask_about_monitor,
    ask_about_trace,
)
from tracewatch_learning.workshop.teacher.spend import Spend

MAX_LABELS = 60
# The judge learns between rounds, so that each one asks about what is still uncertain.
LABELS_PER_ROUND = 20
LESSON_SECONDS = 180


class Lessons:
    def __init__(self, database: Database, features: FeatureStore, teacher: Teacher) -> None:
        self._database = database
        self._features = features
        self._teacher = teacher

    async def teach(
        self, monitor: Row, material: Material, feedback: Sequence[Row]
    ) -> Rubric | None:
        """Adds the teacher's labels and checks to `material`, and returns its rubric."""
        deadline = asyncio.get_running_loop().time() + LESSON_SECONDS
        rubric = rubric_of(monitor)
        tools = tools_to_remember(material.retained.values()) or []
        explained = [row for row in feedback if row.reason]
        if (
            rubric in (None, DISMISSED)
            or explained
            or not set(tools) <= set(monitor.tools_seen or ())
        ):
            rubric = await self.write_rubric(monitor, tools, explained, deadline) or rubric
        if rubric is None or rubric == DISMISSED:
            return rubric
        material.proposed_checks = rubric.proposed_checks
        asked: set[str] = set()
        while chosen := await asyncio.to_thread(_choose, material, asked):
            asked.update(chosen)
            labels = await self._label(monitor, rubric, list(chosen), deadline)
            if not material.labels and probation.is_guessing(labels, chosen):
                await self._teacher.record(monitor.id, Spend(error=probation.FAILED))
                material.proposed_checks = []
                return DISMISSED
            # From a teacher that mostly fails, even the replies that look right are chance.
            if 2 * len(labels) <= len(chosen):
                break
            async with self._database.write() as connection:
                await find_monitor(connection, monitor.id, lock=True)
                await save_teacher_labels(connection, monitor, labels, self._features.edition)
            material.labels |= labels
        return rubric

    async def write_rubric(
        self, monitor: Row, tools: Sequence[str], corrections: Sequence[Row], deadline: float
    ) -> Rubric | None:
        previous = None if rubric_of(monitor) == DISMISSED else rubric_of(monitor)
        question = ask_about_monitor(words_of(monitor), tools, previous, corrections)
        replies = await self._teacher.ask(
            monitor.id, RUBRIC_INSTRUCTIONS, {"rubric": question}, Rubric, deadline
        )
        return replies.get("rubric")

    async def _label(
        self, monitor: Row, rubric: Rubric, trace_ids: list[str], deadline: float
    ) -> dict[str, Example]:
        is_behavior, labels = words_of(monitor).kind == "tool", {}
        async for batch in self._features.batches(agent_of(monitor), trace_ids):
            conversations = {trace_id: batch.conversations[trace_id] for trace_id in batch.features}
            read = await read_traces(self._teacher, monitor.id, rubric, conversations, deadline)
            for trace_id, (_, reading) in read.items():
                wrong = reading.wrong if is_behavior and reading.fits else None
                features = batch.features[trace_id]
                labels[trace_id] = Example(features, reading.fits, wrong, TEACHER_WEIGHT)
        return labels


def rubric_of(monitor: Row) -> Rubric | None:
    return Rubric.model_validate(monitor.rubric) if monitor.rubric else None


async def read_traces(
    teacher: Teacher,
    monitor_id: str,
    rubric: Rubric,
    conversations: dict[str, Conversation],
    deadline: float,
) -> dict[str, tuple[TraceQuestion, Reading]]:
    questions = await asyncio.to_thread(
        lambda: {
            trace_id: ask_about_trace(conversation)
            for trace_id, conversation in conversations.items()
        }
    )
    instructions = READING_INSTRUCTIONS.format(rubric=rubric.as_text())
    readings = await teacher.ask(monitor_id, instructions, questions, Reading, deadline)
    return {trace_id: (questions[trace_id], reading) for trace_id, reading in readings.items()}


def _choose(material: Material, asked: set[str]) -> dict[str, float]:
    """The traces to label next, each with the judge's score."""
    examples = material.examples
    candidates = {
        i: f for i, f in material.retained.items() if i not in examples and i not in asked
    }
    count = min(LABELS_PER_ROUND, MAX_LABELS - len(material.labels), len(candidates))
    if count <= 0:
        return {}
    judge, trace_ids, features = material.learn(), list(candidates), list(candidates.values())
    scores = {i: v.score for i, v in zip(trace_ids, assess([judge], features)[0], strict=True)}
    positions = choose_for_review(judge, features, count, [e.features for e in examples.values()])
    plainest = [] if material.labels else probation.plainest_fits(scores)
    chosen = list(dict.fromkeys([*plainest, *(trace_ids[position] for position in positions)]))
    return {trace_id: scores[trace_id] for trace_id in chosen[:count]}
