"""The `agent_scorecard` and `model_scorecard` views."""

import asyncio

from tracewatch.analytics.v1 import cost_pb2
from tracewatch.analytics.v1 import views_pb2 as pb
from tracewatch_analytics.query.catalog import GENERATIONS, TOOL_CALLS, TRACES
from tracewatch_analytics.query.language import Measure
from tracewatch_analytics.query.shaping import Row
from tracewatch_analytics.views.panel import (
    COUNT_TRACES,
    FAILED_RUNS,
    GENERATION_COST,
    LATENCY,
    ROOT_STATUS_KNOWN,
    TRACE_COST,
    Panel,
    coverage_of,
    measure,
    share,
    total,
    usd,
)

BY_AGENT = [COUNT_TRACES, *LATENCY, FAILED_RUNS, ROOT_STATUS_KNOWN, TRACE_COST]
TOOLS_USED = measure(TOOL_CALLS, "tools_used", "uniqExact", "tool")
BY_MODEL = [
    Measure("tokens", "sum", TRACES.fields["total_tokens"]),
    total(GENERATIONS, "input_tokens"),
    total(GENERATIONS, "output_tokens"),
    measure(GENERATIONS, "traces", "uniqExact", "trace_id"),
    measure(GENERATIONS, "avg_speed", "avg", "tps"),
]


async def agent_scorecard(panel: Panel) -> pb.AgentScorecard:
    (agents, truncated), (tools, tools_truncated) = await asyncio.gather(
        panel.ranking(TRACES, "agent_name", BY_AGENT),
        panel.ranking(TOOL_CALLS, "agent_name", [TOOLS_USED]),
    )
    tools_used = {row["agent_name"]: row["tools_used"] for row in tools}
    return pb.AgentScorecard(
        rows=[
            _agent_row(row, tools_used.get(row["agent_name"]), tools_truncated) for row in agents
        ],
        truncation=pb.Truncation(truncated=True) if truncated else None,
    )


def _agent_row(row: Row, tools_used: int | None, tools_truncated: bool) -> pb.AgentRow:
    cost: cost_pb2.Cost = row["cost"].cost
    return pb.AgentRow(
        agent=row["agent_name"],
        traces=row["traces"],
        p50=row["p50"],
        p95=row["p95"],
        error_rate=share(row["failed_runs"], row["root_status_known"]),
        root_status_known=row["root_status_known"],
        tools_used=tools_used or 0,
        tools_used_is_lower_bound=tools_used is None and tools_truncated,
        tokens=cost.total_tokens,
        cost=usd(cost),
        cost_is_lower_bound=cost.cost_lower_bound,
        cost_lower_bound_reasons=cost.cost_lower_bound_reasons,
        cost_source=cost.cost_source,
        model_breakdown_truncated=cost.model_breakdown_truncated,
    )


async def model_scorecard(panel: Panel) -> pb.ModelScorecard:
    (models, truncated), overall = await asyncio.gather(
        panel.ranking(GENERATIONS, "model", [*BY_MODEL, GENERATION_COST]),
        panel.totals(TRACES, [TRACE_COST]),
    )
    rows = [
        pb.ModelRow(
            model=row["model"],
            **{each.alias: row[each.alias] for each in BY_MODEL},
            priced=row["cost"].priced,
            estimated_cost_usd=usd(row["cost"]),
        )
        for row in models
    ]
    cost: cost_pb2.Cost = overall["cost"].cost
    cost.model_breakdown_truncated |= truncated
    return pb.ModelScorecard(
        rows=rows, cost=cost, cost_attribution_coverage=coverage_of([cost], models)
    )
