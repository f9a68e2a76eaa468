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

HAS_TOKENS = "(input_tokens IS NOT NULL OR output_tokens IS NOT NULL)"
# When a trace shows that its project sends each kind of telemetry.
SENT = {
    "root_status": "root_status_code != ''",
    "root_duration": "root_duration_ms IS NOT NULL",
    "agents": "agent_name != ''",
    "tools": "tool_count > 0",
    "tokens": HAS_TOKENS,
    "model": "generations_with_model > 0",
    "provider": "generations_with_provider > 0",
    "cost_basis": "estimated_cost_usd IS NOT NULL",
}
# A trace has these only when every one of its model calls does.
CALLS_WITH = {
    "tokens": "generations_with_usage",
    "model": "generations_with_model",
    "provider": "generations_with_provider",
}
NEED_A_MODEL = {*CALLS_WITH, "cost_basis"}


def _count_where(alias: str, condition: str) -> Measure:
    return Measure(alias, "sum", Field(alias, "integer", "", condition))


def _count_observed(name: str) -> Measure:
    in_full = f" AND {CALLS_WITH[name]} = generation_count" if name in CALLS_WITH else ""
    return _count_where(name, SENT[name] + in_full)


USING_A_MODEL = _count_where("using_a_model", f"generation_count > 0 OR {HAS_TOKENS}")


async def window_view(panel: Panel) -> pb.WindowView:
    runs = [COUNT_TRACES, *LATENCY, FAILED_RUNS, ROOT_STATUS_KNOWN]
    latency, totals = await asyncio.gather(
        panel.series(TRACES, LATENCY),
        panel.totals(TRACES, [*runs, TRACE_COST, USING_A_MODEL, *map(_count_observed, SENT)]),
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
    unseen = [_count_where(name, sent) for name, sent in SENT.items() if not totals[name]]
    whole_project = replace(panel, scope=all_time(panel.scope.project_id))
    ever = totals | await whole_project.totals(TRACES, unseen) if unseen else totals
    return pb.Coverage(
        capability={name: bool(ever[name]) for name in SENT},
        window={
            name: pb.Observed(
                observed=totals[name],
                eligible=totals["using_a_model" if name in NEED_A_MODEL else "traces"],
            )
            for name in SENT
        },
        window_traces=totals["traces"],
    )
