"""Asks analytics what the traces of monitors' agents lack, and keeps what matters to a monitor."""

from collections.abc import Sequence

from tracewatch.monitors.v1.monitors_pb2 import MonitorDiagnosis
from tracewatch.traces.v1 import diagnosis_pb2 as pb
from tracewatch_common.errors import TracewatchError
from tracewatch_monitors.peers import BRIEF_DEADLINE_SECONDS, Peers
from tracewatch_monitors.store import AnyRow


async def diagnose(peers: Peers, monitors: Sequence[AnyRow]) -> dict[str, MonitorDiagnosis]:
    """By agent, for monitors of one project. An agent of which nothing is known is left out."""
    names = {monitor.agent_name for monitor in monitors}
    if not names:
        return {}
    request = pb.DiagnoseAgentsRequest(
        project_id=monitors[0].project_id,
        agent_name=monitors[0].agent_name if len(names) == 1 else None,
    )
    try:
        found = await peers.diagnosis.DiagnoseAgents(request, timeout=BRIEF_DEADLINE_SECONDS)
    except TracewatchError:
        return {}
    agents = [_without_usage(agent) for agent in (*found.agents, *found.unnamed)]
    diagnoses = {
        agent.agent_name: MonitorDiagnosis(traces=agent.traces, gaps=agent.gaps) for agent in agents
    }
    if found.truncated:
        # An agent that the answer leaves out may have traces all the same.
        return diagnoses
    return dict.fromkeys(names, MonitorDiagnosis(unnamed=filter(_is_unnamed, agents))) | diagnoses


def _without_usage(agent: pb.AgentDiagnosis) -> pb.AgentDiagnosis:
    return pb.AgentDiagnosis(
        agent_name=agent.agent_name,
        traces=agent.traces,
        senders=agent.senders,
        gaps=[gap for gap in agent.gaps if gap.kind != pb.GAP_KIND_NO_USAGE],
    )


def _is_unnamed(agent: pb.AgentDiagnosis) -> bool:
    return any(gap.kind == pb.GAP_KIND_NO_AGENT_NAME for gap in agent.gaps)
