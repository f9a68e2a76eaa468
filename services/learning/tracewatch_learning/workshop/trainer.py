"""Learns a monitor's judge: at first, again as its agent's traces accumulate, and in a run."""

import asyncio

from tracewatch.learning.v1.learning_pb2 import RunOutcome
from tracewatch.learning.v1.runs_pb2 import RUN_STATUS_SKIPPED
from tracewatch_common.clock import to_timestamp
from tracewatch_common.database import Database
from tracewatch_learning.corrections import Feedback, read_feedback
from tracewatch_learning.feed import Feed
from tracewatch_learning.judging import ENOUGH_RETAINED, MAX_RETAINED, Encoder, Example
from tracewatch_learning.lease import Lease
from tracewatch_learning.registry import agent_of
from tracewatch_learning.runs import finish_run, record_outcome
from tracewatch_learning.tables import Row
from tracewatch_learning.workshop.examples import (
    remember_features,
    remembered_features,
    teacher_labels,
)
from tracewatch_learning.workshop.feature_store import FeatureStore
from tracewatch_learning.workshop.growth import next_relearning, tools_to_remember
from tracewatch_learning.workshop.judge_store import JudgeStore, Learned
from tracewatch_learning.workshop.material import Material
from tracewatch_learning.workshop.messages import words_of
from tracewatch_learning.workshop.phrasing import suggest_phrasings
from tracewatch_learning.workshop.teacher.lessons import Lessons


class Trainer:
    def __init__(
        self,
        database: Database,
        feed: Feed,
        encoder: Encoder,
        features: FeatureStore,
        judges: JudgeStore,
        lessons: Lessons | None,
    ) -> None:
        self._database = database
        self._feed = feed
        self._encoder = encoder
        self._features = features
        self._judges = judges
        self._lessons = lessons

    async def catch_up(self, lease: Lease) -> None:
        """Does whatever is not a run. It learns no correction that is waiting for one."""
        await self._feed.wait_out_restart()
        await remember_features(self._database, self._features, lease.monitor)
        if await self._judges.is_current(lease.monitor):
            return
        async with self._database.read() as connection:
            feedback = await read_feedback(connection, lease.monitor.id)
        learned = await self._learn(lease.monitor, feedback)
        async with lease.write() as (connection, monitor):
            await self._judges.publish(connection, monitor, learned)

    async def recalibrate(self, lease: Lease, run: Row) -> None:
        async with self._database.read() as connection:
            feedback = await read_feedback(connection, lease.monitor.id, run.id)
        if not feedback.new:
            async with lease.write() as (connection, monitor):
                await finish_run(connection, monitor, RUN_STATUS_SKIPPED, lease.clock())
            return
        learned = await self._learn(lease.monitor, feedback)
        phrasings = await asyncio.to_thread(
            suggest_phrasings, self._encoder, words_of(lease.monitor), feedback.new
        )
        outcome = RunOutcome(
            run_id=run.id,
            started_at=to_timestamp(run.started_at),
            used_revisions={row.trace_id: row.revision for row in feedback.new},
            trace_phrasing=phrasings.trace,
            issue_phrasing=phrasings.issue,
        )
        feedback_used = sum(row.fits is not None for row in feedback.new)
        async with lease.write() as (connection, monitor):
            await self._judges.publish(connection, monitor, learned)
            await record_outcome(connection, monitor, outcome, feedback_used)

    async def _learn(self, monitor: Row, feedback: Feedback) -> Learned:
        agent, words = agent_of(monitor), words_of(monitor)
        stored = await self._features.count(agent, ENOUGH_RETAINED)
        retained = await self._features.sample(agent, MAX_RETAINED)
        remembered = await remembered_features(self._database, self._features, monitor.id)
        answers = {
            answer.trace_id: Example(remembered[answer.trace_id], answer.fits, answer.occurrence)
            for answer in feedback.answers
            if answer.trace_id in remembered
        }
        async with self._database.read() as connection:
            labels = await teacher_labels(connection, monitor.id, remembered)
        material = Material(self._encoder, words, retained, answers, labels)
        rubric = None
        if self._lessons:
            rubric = await self._lessons.teach(monitor, material, feedback.new)
        return Learned(
            judge=await asyncio.to_thread(material.learn),
            rubric=rubric.model_dump() if rubric else None,
            relearn_at_traces=next_relearning(max(len(retained), stored)),
            tools_seen=tools_to_remember(retained.values()),
            relearn_requests=monitor.relearn_requests,
        )
