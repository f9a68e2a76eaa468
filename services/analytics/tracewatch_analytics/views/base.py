"""The `base` view: traces, errors, tokens and cost over time."""

import asyncio

from tracewatch.analytics.v1 import views_pb2 as pb
from tracewatch_analytics.query.catalog import GENERATIONS, TRACES
from tracewatch_analytics.query.shaping import Row
from tracewatch_analytics.views.panel import (
    COUNT_TRACES,
    FAILED_RUNS,
    GENERATION_COST,
    ROOT_STATUS_KNOWN,
    TRACE_COST,
    Panel,
    coverage_of,
    total,
    usd,
)

BY_STEP = [
    COUNT_TRACES,
    FAILED_RUNS,
    ROOT_STATUS_KNOWN,
    TRACE_COST,
    *(total(TRACES, field) for field in ("error_count", "input_tokens", "output_tokens")),
]


async def base_view(panel: Panel) -> pb.BaseView:
    steps, models = await asyncio.gather(
        panel.series(TRACES, BY_STEP), panel.cells(GENERATIONS, "model", [GENERATION_COST])
    )
    return pb.BaseView(
        traces=[pb.CountPoint(date=step["date"], value=step["traces"]) for step in steps],
        errors=map(_errors, steps),
        tokens=[
            pb.TokenPoint(**{key: step[key] for key in ("date", "input_tokens", "output_tokens")})
            for step in steps
        ],
        cost=[
            pb.CostPoint(date=step["date"], traces=step["traces"], cost=step["cost"].cost)
            for step in steps
        ],
        cost_by_model=[
            pb.AmountsPoint(**point) for point in models.by_date(lambda cell: usd(cell["cost"]))
        ],
        cost_by_model_coverage=coverage_of((step["cost"].cost for step in steps), models.rows),
    )


def _errors(step: Row) -> pb.ErrorPoint:
    return pb.ErrorPoint(
        date=step["date"],
        span_errors=step["error_count"],
        failed_runs=step["failed_runs"],
        root_status_known=step["root_status_known"],
        root_absent=step["traces"] - step["root_status_known"],
        traces=step["traces"],
    )
