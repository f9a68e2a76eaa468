"""Counts what each agent's traces lack, and says how their sender can supply it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tracewatch.traces.v1 import diagnosis_pb2 as pb
from tracewatch.traces.v1.diagnosis_pb2_grpc import DiagnosisServiceServicer
from tracewatch_analytics.ingest.senders.sender import Remedies
from tracewatch_analytics.ingest.senders.table import BY_NAME, DEFAULT_AGENTS
from tracewatch_analytics.storage.stores import Stores
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context

MAX_AGENTS = 500
LIMITS = {"max_execution_time": 15}
# For the traces that an earlier release loaded.
UNKNOWN_SENDER = "Unknown"

NO_TEXT = "Monitors cannot tell what was said in these traces, so their rates are too low."
NO_USAGE = "Tokens and cost are too low."
NO_NAME = "No monitor judges these traces."
DEFAULT_NAME = "Every unnamed agent of this framework is counted and judged as this one."


class Counts(NamedTuple):
    """One agent's traces from one sender."""

    sender: str
    traces: int
    without_text: int
    without_usage: int


class DiagnosisServicer(DiagnosisServiceServicer):
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    async def DiagnoseAgents(
        self, request: pb.DiagnoseAgentsRequest, context: Context
    ) -> pb.DiagnoseAgentsResponse:
        since = self._stores.content_cutoff() // 10**6
        if request.HasField("hours"):
            if not request.hours:
                raise InvalidInput("hours must be at least 1")
            since = max(since, self._stores.now() // 10**6 - request.hours * 3600)
        of_agent = "AND agent_name = {agent:String}" if request.HasField("agent_name") else ""
        rows = await self._stores.clickhouse.query(
            f"""SELECT agent_name, groupArray((sender, traces, without_text, without_usage)) FROM (
                SELECT agent_name, sender, count() AS traces, countIf(has_text = 0) AS without_text,
                    countIf(generations_with_usage < generation_count
                        OR (input_tokens IS NULL AND generation_count = 0)) AS without_usage
                FROM traces
                WHERE project_id = {{project_id:String}} AND received_at > {{since:UInt32}}
                    {of_agent}
                GROUP BY agent_name, sender)
            GROUP BY agent_name ORDER BY sum(traces) DESC, agent_name LIMIT {MAX_AGENTS + 1}""",
            {"project_id": request.project_id, "since": max(since, 0), "agent": request.agent_name},
            LIMITS,
        )
        return pb.DiagnoseAgentsResponse(
            agents=[_diagnose(name, [Counts(*c) for c in own]) for name, own in rows[:MAX_AGENTS]],
            truncated=len(rows) > MAX_AGENTS,
        )


def _diagnose(agent_name: str, by_sender: list[Counts]) -> pb.AgentDiagnosis:
    senders = Counter({each.sender or UNKNOWN_SENDER: each.traces for each in sorted(by_sender)})
    gaps = [gap for each in sorted(by_sender) for gap in _gaps(agent_name, each) if gap.traces]
    for gap in gaps:
        gap.share = gap.traces / senders.total()
    return pb.AgentDiagnosis(
        agent_name=agent_name,
        traces=senders.total(),
        senders=[sender for sender, _ in senders.most_common()],
        gaps=sorted(gaps, key=lambda gap: (gap.kind, -gap.traces)),
    )


def _gaps(agent_name: str, counts: Counts) -> Iterator[pb.Gap]:
    remedies = BY_NAME[counts.sender].remedies if counts.sender in BY_NAME else Remedies()
    unnamed = counts.traces if not agent_name or agent_name in DEFAULT_AGENTS else 0
    for kind, traces, effect, remedy in (
        (pb.GAP_KIND_NO_TEXT, counts.without_text, NO_TEXT, remedies.text),
        (pb.GAP_KIND_NO_USAGE, counts.without_usage, NO_USAGE, remedies.usage),
        (
            pb.GAP_KIND_NO_AGENT_NAME,
            unnamed,
            DEFAULT_NAME if agent_name else NO_NAME,
            remedies.name,
        ),
    ):
        sender = counts.sender or UNKNOWN_SENDER
        yield pb.Gap(kind=kind, sender=sender, traces=traces, effect=effect, remedy=remedy)
