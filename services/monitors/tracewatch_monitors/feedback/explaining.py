"""A trace that a person includes needs evidence too, and the judge quotes only its own fits."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from sqlalchemy import select

from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch.learning.v1.learning_pb2 import FeedTrace, JudgeTracesRequest
from tracewatch.traces.v1.feed_pb2 import FeedEntry, TraceHeader
from tracewatch_monitors.feedback.checking import Checked
from tracewatch_monitors.peers import OUTAGES, Peers
from tracewatch_monitors.results.pairs import among
from tracewatch_monitors.results.traces import find_trace_keys
from tracewatch_monitors.store import AnyRow, Store
from tracewatch_monitors.tables import explanations

# Enough for 500 traces. Past it, the corrections are recorded without quotes.
EXPLAINING_DEADLINE_SECONDS = 10.0


async def explain_inclusions(
    store: Store, peers: Peers, monitor: AnyRow, checked: Sequence[Checked]
) -> dict[str, Verdict]:
    """Explains those included traces that have no explanation yet, if the judge can be asked."""
    included = {each.trace.trace_id: each.trace for each in checked if each.answer.fits}
    if not included or not monitor.judge_version:
        return {}
    async with store.read() as connection:
        keys = await find_trace_keys(connection, monitor.project_id, included)
        stored = among(explanations, [monitor.key], keys.values())
        done = set(await connection.scalars(select(explanations.c.trace_key).where(stored)))
    wanted = [trace for trace_id, trace in included.items() if keys.get(trace_id) not in done]
    with suppress(*OUTAGES):
        return await explain(peers, monitor, wanted, EXPLAINING_DEADLINE_SECONDS)
    return {}


async def explain(
    peers: Peers, monitor: AnyRow, traces: Iterable[TraceHeader | FeedEntry], deadline: float
) -> dict[str, Verdict]:
    request = JudgeTracesRequest(
        project_id=monitor.project_id,
        agent_name=monitor.agent_name,
        traces=[FeedTrace(trace_id=trace.trace_id, position=trace.position) for trace in traces],
        monitor_ids=[monitor.id],
        explain_all=True,
    )
    if not request.traces:
        return {}
    (answer,) = (await peers.learning.JudgeTraces(request, timeout=deadline)).monitors
    return {verdict.trace_id: verdict for verdict in answer.verdicts}
