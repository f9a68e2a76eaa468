"""Counts what each agent's traces lack, and says how their sender can supply it."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from tracewatch.traces.v1 import diagnosis_pb2 as pb
from tracewatch.traces.v1.diagnosis_pb2_grpc import DiagnosisServiceServicer
from tracewatch_analytics.ingest.senders.sender import Remedies
from tracewatch_analytics.ingest.senders.table import BY_NAME, DEFAULT_AGENTS, SET_UP, sender_of
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.traces.documents import require_document
from tracewatch_analytics.traces.opening import decode_current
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
    """One agent's traces from one sender. Each time is the second of the latest such arrival."""

    sender: str
    traces: int
    without_text: int
    without_usage: int
    received_at: int
    without_text_at: int
    without_usage_at: int


class DiagnosisServicer(DiagnosisServiceServicer):
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    async def DiagnoseAgents(
        self, request: pb.DiagnoseAgentsRequest, context: Context
    ) -> pb.DiagnoseAgentsResponse:
        if not request.HasField("agent_name"):
            agents = await _diagnose_agents(self._stores, request, names=())
            return pb.DiagnoseAgentsResponse(
                agents=agents[:MAX_AGENTS], truncated=len(agents) > MAX_AGENTS
            )
        names = [request.agent_name, "", *DEFAULT_AGENTS]
        agents = await _diagnose_agents(self._stores, request, names)
        own = [agent for agent in agents if agent.agent_name == request.agent_name]
        return pb.DiagnoseAgentsResponse(agents=own, unnamed=() if own else agents)

    async def GetSender(
        self, request: pb.GetSenderRequest, context: Context
    ) -> pb.GetSenderResponse:
        found = await require_document(self._stores, request.project_id, request.trace_id)
        sender = await asyncio.to_thread(lambda: sender_of(decode_current(found.document)))
        return pb.GetSenderResponse(
            name=sender.name,
            text_remedy=sender.remedies.text,
            usage_remedy=sender.remedies.usage,
            name_remedy=sender.remedies.name,
        )


async def _diagnose_agents(
    stores: Stores, request: pb.DiagnoseAgentsRequest, names: Sequence[str]
) -> list[pb.AgentDiagnosis]:
    """Those with these names or, without any, every agent."""
    since = stores.content_cutoff() // 10**6
    if request.HasField("hours"):
        if not request.hours:
            raise InvalidInput("hours must be at least 1")
        since = max(since, stores.now() // 10**6 - request.hours * 3600)
    rows = await stores.clickhouse.query(
        f"""SELECT agent_name, groupArray(counts) FROM (
            WITH toUInt32(received_at) AS at, ifNull(has_text = 0, 0) AS no_text,
                generations_with_usage < generation_count
                    OR (input_tokens IS NULL AND generation_count = 0) AS no_usage
            SELECT agent_name, (sender, count(), countIf(no_text), countIf(no_usage),
                max(at), maxIf(at, no_text), maxIf(at, no_usage)) AS counts
            FROM traces
            WHERE project_id = {{project_id:String}} AND received_at > {{since:UInt32}}
                AND sender != '{SET_UP.name}'
                {"AND agent_name IN {names:Array(String)}" if names else ""}
            GROUP BY agent_name, sender)
        GROUP BY agent_name ORDER BY sum(counts.2) DESC, agent_name LIMIT {MAX_AGENTS + 1}""",
        {"project_id": request.project_id, "since": max(since, 0), "names": list(names)},
        LIMITS,
    )
    return [_diagnose(name, [Counts(*each) for each in by_sender]) for name, by_sender in rows]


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
    sender = counts.sender or UNKNOWN_SENDER
    yield pb.Gap(
        kind=pb.GAP_KIND_NO_TEXT,
        sender=sender,
        traces=counts.without_text,
        effect=NO_TEXT,
        remedy=remedies.text,
        last_received_at=Timestamp(seconds=counts.without_text_at),
    )
    yield pb.Gap(
        kind=pb.GAP_KIND_NO_USAGE,
        sender=sender,
        traces=counts.without_usage,
        effect=NO_USAGE,
        remedy=remedies.usage,
        last_received_at=Timestamp(seconds=counts.without_usage_at),
    )
    yield pb.Gap(
        kind=pb.GAP_KIND_NO_AGENT_NAME,
        sender=sender,
        traces=counts.traces if not agent_name or agent_name in DEFAULT_AGENTS else 0,
        effect=DEFAULT_NAME if agent_name else NO_NAME,
        remedy=remedies.name,
        last_received_at=Timestamp(seconds=counts.received_at),
    )
