"""What a correction must satisfy before it is recorded or learned from."""

from collections.abc import Iterable
from dataclasses import dataclass

from tracewatch.learning.v1.judge_pb2 import MONITOR_KIND_TOOL, CorrectionRevision, MonitorKind
from tracewatch.monitors.v1 import feedback_pb2 as pb
from tracewatch.traces.v1.feed_pb2 import TraceHeader
from tracewatch_common.errors import InvalidInput, NotFound
from tracewatch_monitors.peers import Peers
from tracewatch_monitors.results.standing import Answer

Given = pb.NewCorrection | pb.CorrectTraceRequest


@dataclass(frozen=True)
class Checked:
    trace: TraceHeader
    answer: Answer
    reason: str | None

    def as_revision(self, revision: int) -> CorrectionRevision:
        return CorrectionRevision(
            trace_id=self.trace.trace_id,
            revision=revision,
            fits=self.answer.fits,
            occurrence=self.answer.occurrence,
            reason=self.reason or "",
        )


async def check_corrections(
    peers: Peers,
    project_id: str,
    agent_name: str,
    kind: MonitorKind.ValueType,
    given: Iterable[Given],
) -> list[Checked]:
    """One for each trace: the last that was given."""
    latest = {each.trace_id: (_answer(each, kind), each.reason or None) for each in given}
    retained = await peers.retained_traces(project_id, latest)
    for trace_id in latest:
        if trace_id not in retained:
            raise NotFound(f"Trace not found: {trace_id}")
        if retained[trace_id].agent_name != agent_name:
            raise InvalidInput(f"The trace {trace_id} is not from the monitor's agent")
    return [Checked(retained[trace_id], *said) for trace_id, said in latest.items()]


def _answer(given: Given, kind: MonitorKind.ValueType) -> Answer:
    fits = given.verdict == pb.VERDICT_INCLUDE
    if fits and kind == MONITOR_KIND_TOOL:
        return Answer(fits, given.occurrence if given.HasField("occurrence") else None)
    if given.occurrence:
        raise InvalidInput("occurrence can be true only when a behavior monitor includes a trace")
    return Answer(fits, None)
