"""Several judges' verdicts on the same traces. A failure spoils as few of them as it can."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from tracewatch.learning.v1 import judge_pb2 as pb
from tracewatch_common.errors import TracewatchError, reporting_bugs
from tracewatch_learning.judging import Features, Judge, Verdict, assess, explain
from tracewatch_learning.registry import Agent
from tracewatch_learning.workshop.feature_store import Batch, FeatureStore
from tracewatch_learning.workshop.messages import add_explanation, to_verdict


class Verdicts:
    """Its methods are CPU-bound: call them from a worker thread, one at a time."""

    def __init__(self, judges: Sequence[Judge], *, explain_all: bool = False) -> None:
        self._judges = judges
        self._explain_all = explain_all
        # For each judge, by trace id.
        self.given: list[dict[str, pb.Verdict]] = [{} for _ in judges]
        self.failed: list[dict[str, str]] = [{} for _ in judges]

    def settle_without_text(self, features: dict[str, Features]) -> set[str]:
        """Judges the traces that need no explanation, and so no conversation. Returns their ids."""
        settled: set[str] = set()
        if self._explain_all or not features:
            return settled
        with suppress(TracewatchError), reporting_bugs("Judging"):
            by_judge = assess(self._judges, list(features.values()))
            for trace_id, *verdicts in zip(features, *by_judge, strict=True):
                if not any(verdict.fits for verdict in verdicts):
                    settled.add(trace_id)
                    for given, verdict in zip(self.given, verdicts, strict=True):
                        given[trace_id] = to_verdict(trace_id, verdict)
        return settled

    def add(self, batch: Batch) -> None:
        everyone = range(len(self._judges))
        if batch.features and self._attempt(everyone, list(batch.features), batch) is not None:
            for index in everyone:
                for trace_id in batch.features:
                    if error := self._attempt([index], [trace_id], batch):
                        self.failed[index][trace_id] = error

    def _attempt(self, indexes: Sequence[int], trace_ids: list[str], batch: Batch) -> str | None:
        """Returns the error, if there is one."""
        try:
            with reporting_bugs("Judging"):
                judges = [self._judges[index] for index in indexes]
                by_judge = assess(judges, [batch.features[trace_id] for trace_id in trace_ids])
                for trace_id, *verdicts in zip(trace_ids, *by_judge, strict=True):
                    self._explain(trace_id, dict(zip(indexes, verdicts, strict=True)), batch)
        except TracewatchError as error:
            return str(error)
        return None

    def _explain(self, trace_id: str, verdicts: dict[int, Verdict], batch: Batch) -> None:
        messages = {index: to_verdict(trace_id, verdict) for index, verdict in verdicts.items()}
        if wanted := [i for i, verdict in verdicts.items() if verdict.fits or self._explain_all]:
            explanations = explain(batch.conversations[trace_id], [verdicts[i] for i in wanted])
            for index, explanation in zip(wanted, explanations, strict=True):
                add_explanation(messages[index], explanation, self._judges[index])
        for index, message in messages.items():
            self.given[index][trace_id] = message


async def explained_verdicts(
    store: FeatureStore, agent: Agent, judge: Judge, trace_ids: Sequence[str]
) -> list[pb.Verdict]:
    """One judge's verdicts, with evidence and in order, on the traces that can still be read."""
    verdicts = Verdicts([judge], explain_all=True)
    async for batch in store.batches(agent, trace_ids):
        await asyncio.to_thread(verdicts.add, batch)
    (given,) = verdicts.given
    return [given[trace_id] for trace_id in trace_ids if trace_id in given]
