"""The `window` view: totals, latency, coverage and cost."""

import asyncio
from dataclasses import replace

from tracewatch.analytics.v1 import views_pb2 as pb
from tracewatch_analytics.query.catalog import TRACES, Field
from tracewatch_analytics.query.language import Measure
from tracewatch_analytics.query.planning import all_time
from tracewatch_analytics.query.shaping import Row
from tracewatch_analytics.views.panel import (
    COUNT_TRACES,
    FAILED_RUNS,
    LATENCY,
    ROOT_STATUS_KNOWN,
    TRACE_COST,
    Panel,
    share,
)

# When a trace has each kind of telemetry.
OF_THE_TRACE = {
    "root_status": "root_status_code != ''",
    "root_duration": "root_duration_ms IS NOT NULL",
    "agents": "agent_name != ''",
    "tools": "tool_count > 0",
    "cost_basis": "estimated_cost_usd IS NOT NULL",
}
# How many of a trace's model calls have it. The trace has it when they all do.
OF_EVERY_CALL = {
    "tokens": "generations_with_usage",
    "model": "generations_with_model",
    "provider": "generations_with_provider",
}
NEED_A_MODEL_CALL = {*OF_EVERY_CALL, "cost_basis"}


def _count_where(alias: str, condition: str) -> Measure:
    return Measure(alias, "sum", Field(alias, "integer", "", condition))


WITH_MODEL_CALLS = _count_where("with_model_calls", "generation_count > 0")
OBSERVED = [
    *(_count_where(name, condition) for name, condition in OF_THE_TRACE.items()),
    *(
        _count_where(name, f"{calls} > 0 AND {calls} = generation_count")
        for name, calls in OF_EVERY_CALL.items()
    ),
]
EVER_SENT = OF_THE_TRACE | {name: f"{calls} > 0" for name, calls in OF_EVERY_CALL.items()}


async def window_view(panel: Panel) -> pb.WindowView:
    runs = [COUNT_TRACES, *LATENCY, FAILED_RUNS, ROOT_STATUS_KNOWN]
    latency, totals = await asyncio.gather(
        panel.series(TRACES, LATENCY),
        panel.totals(TRACES, [*runs, TRACE_COST, WITH_MODEL_CALLS, *OBSERVED]),
    )
    return pb.WindowView(
        totals=pb.WindowTotals(
            **{each.alias: totals[each.alias] for each in runs},
            error_rate=share(totals["failed_runs"], totals["root_status_known"]),
            root_absent=totals["traces"] - totals["root_status_known"],
        ),
        latency=pb.Latency(
            granularity=pb.Granularity.Value(f"GRANULARITY_{panel.step.upper()}"),
            points=[pb.LatencyPoint(**point) for point in latency],
        ),
        coverage=await _coverage(panel, totals),
        cost=totals["cost"].cost,
    )


async def _coverage(panel: Panel, totals: Row) -> pb.Coverage:
    unseen = [_count_where(name, sent) for name, sent in EVER_SENT.items() if not totals[name]]
    whole_project = replace(panel, scope=all_time(panel.scope.project_id))
    ever = totals | await whole_project.totals(TRACES, unseen) if unseen else totals
    return pb.Coverage(
        capability={name: bool(ever[name]) for name in EVER_SENT},
        window={
            name: pb.Observed(
                observed=totals[name],
                eligible=totals["with_model_calls" if name in NEED_A_MODEL_CALL else "traces"],
            )
            for name in EVER_SENT
        },
        window_traces=totals["traces"],
    )
