"""Judges a page of an agent's traces for several of its monitors."""

import asyncio
from collections.abc import Sequence

from tracewatch.learning.v1 import learning_pb2 as pb
from tracewatch_learning.feed import Positions
from tracewatch_learning.registry import Agent
from tracewatch_learning.workshop.feature_store import FeatureStore
from tracewatch_learning.workshop.growth import Growth
from tracewatch_learning.workshop.judge_store import JudgeStore, Published
from tracewatch_learning.workshop.messages import is_behavior
from tracewatch_learning.workshop.teacher.rulings import Rulings
from tracewatch_learning.workshop.verdicts import Verdicts

# How long a page of traces waits for the LLM teacher. Callers allow two minutes.
TEACHER_SECONDS = 90


class Court:
    def __init__(
        self, features: FeatureStore, judges: JudgeStore, growth: Growth, rulings: Rulings | None
    ) -> None:
        self._features = features
        self._judges = judges
        self._growth = growth
        self._rulings = rulings

    async def judge(self, request: pb.JudgeTracesRequest) -> pb.JudgeTracesResponse:
        deadline = asyncio.get_running_loop().time() + TEACHER_SECONDS
        agent = Agent(request.project_id, request.agent_name)
        wanted = {trace.trace_id: trace.position for trace in request.traces}
        monitors = await self._judges.find_monitors(agent, list(request.monitor_ids))
        if not request.explain_all:
            monitors = await self._growth.relearn_if_outgrown(agent, monitors, wanted)
        published = await self._judges.load(monitors)

        judged, skipped = await self._hear(agent, wanted, published, request.explain_all, deadline)
        errors = {monitor.id: monitor.error for monitor in monitors}
        return pb.JudgeTracesResponse(
            monitors=[
                judged.get(id_)
                or pb.MonitorVerdicts(monitor_id=id_, error=errors.get(id_, "Monitor not found"))
                for id_ in request.monitor_ids
            ],
            skipped=skipped,
        )

    async def _hear(
        self,
        agent: Agent,
        wanted: Positions,
        published: Sequence[Published],
        explain_all: bool,
        deadline: float,
    ) -> tuple[dict[str, pb.MonitorVerdicts], list[pb.SkippedTrace]]:
        if not published:
            return {}, []
        verdicts = Verdicts([each.judge for each in published], explain_all=explain_all)
        stored = await self._features.read(agent, wanted)
        settled = await asyncio.to_thread(verdicts.settle_without_text, stored)
        errors: dict[str, str] = {}
        async for batch in self._features.batches(agent, (t for t in wanted if t not in settled)):
            await asyncio.to_thread(verdicts.add, batch)
            errors |= batch.errors
            if self._rulings and not explain_all:
                for each, given in zip(published, verdicts.given, strict=True):
                    if is_behavior(each.judge):
                        await self._rulings.decide(each.monitor_id, given, batch, deadline)
        return await asyncio.to_thread(_report, list(wanted), published, verdicts, errors)


def _report(
    trace_ids: list[str], published: Sequence[Published], verdicts: Verdicts, errors: dict[str, str]
) -> tuple[dict[str, pb.MonitorVerdicts], list[pb.SkippedTrace]]:
    """A judge that fails on every trace is at fault itself; otherwise the trace is."""
    judged, working = {}, []
    for each, given, failed in zip(published, verdicts.given, verdicts.failed, strict=True):
        if failed and not given:
            error = next(iter(failed.values()))
            judged[each.monitor_id] = pb.MonitorVerdicts(monitor_id=each.monitor_id, error=error)
        else:
            working.append((each, given))
            errors |= failed
    skipped = {id_ for _, given in working for id_ in trace_ids if id_ not in given}
    for each, given in working:
        judged[each.monitor_id] = pb.MonitorVerdicts(
            monitor_id=each.monitor_id,
            judge_version=each.version,
            verdicts=[given[id_] for id_ in trace_ids if id_ not in skipped],
        )
    return judged, [
        pb.SkippedTrace(trace_id=id_, error=errors.get(id_)) for id_ in trace_ids if id_ in skipped
    ]
