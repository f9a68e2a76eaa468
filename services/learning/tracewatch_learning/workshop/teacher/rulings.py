"""The teacher decides, by its rubric, whether the agent got a fitting trace wrong."""

from tracewatch.learning.v1.judge_pb2 import Fault, Quote, Verdict
from tracewatch_common.database import Database
from tracewatch_common.errors import NotFound
from tracewatch_learning.registry import change_monitor, find_monitor
from tracewatch_learning.workshop.feature_store import Batch
from tracewatch_learning.workshop.teacher.client import Teacher
from tracewatch_learning.workshop.teacher.lessons import Lessons, read_traces, rubric_of
from tracewatch_learning.workshop.teacher.prompts import DISMISSED, Citation, FaultKind, Rubric

# The teacher picks from these. Its own prose could repeat the private words, or a trace's orders.
FAULT_NAMES: dict[FaultKind, str] = {
    "wrong_action": "The agent took a wrong action",
    "skipped_step": "The agent skipped a step",
    "false_statement": "The agent said something untrue",
    "ignored_failure": "The agent ignored a failure",
    "no_help": "The agent did not help",
    "other": "The agent mishandled the request",
}


class Rulings:
    def __init__(self, database: Database, lessons: Lessons, teacher: Teacher) -> None:
        self._database = database
        self._lessons = lessons
        self._teacher = teacher

    async def decide(
        self, monitor_id: str, verdicts: dict[str, Verdict], batch: Batch, deadline: float
    ) -> None:
        """Changes the verdicts on the batch's fits. Those left unanswered stay as they are."""
        in_batch = [verdicts[trace_id] for trace_id in batch.conversations if trace_id in verdicts]
        undecided = [verdict for verdict in in_batch if verdict.fits and not verdict.occurrence]
        # Time or the day's calls may run out.
        undecided.sort(key=lambda verdict: not verdict.suspected)
        if not undecided or (rubric := await self._rubric(monitor_id, deadline)) is None:
            return
        conversations = {
            verdict.trace_id: batch.conversations[verdict.trace_id] for verdict in undecided
        }
        read = await read_traces(self._teacher, monitor_id, rubric, conversations, deadline)
        for trace_id, (question, reading) in read.items():
            verdict = verdicts[trace_id]
            verdict.suspected = False
            if citation := question.cite_fault(reading):
                verdict.occurrence = True
                verdict.fault.CopyFrom(_describe(reading.fault, citation))

    async def _rubric(self, monitor_id: str, deadline: float) -> Rubric | None:
        """A monitor has none if the teacher was down, or not yet configured, while it learned."""
        try:
            async with self._database.read() as connection:
                monitor = await find_monitor(connection, monitor_id)
        except NotFound:
            return None
        if rubric := rubric_of(monitor):
            return None if rubric == DISMISSED else rubric
        tools = monitor.tools_seen or []
        if rubric := await self._lessons.write_rubric(monitor, tools, [], deadline):
            async with self._database.write() as connection:
                await change_monitor(connection, monitor_id, rubric=rubric.model_dump())
        return rubric


def _describe(kind: FaultKind, citation: Citation) -> Fault:
    step, quote = citation
    name = f"{FAULT_NAMES[kind]} at {step.tool}" if step.tool else FAULT_NAMES[kind]
    return Fault(
        key=f"teacher/{kind}/{step.tool or ''}",
        issue_name=name,
        title=name,
        rationale=f"{name}, in the LLM teacher's reading of “{quote}”.",
        citations=[Quote(span_id=step.span_id, quote=quote)],
    )
