"""The `tool_aggregates` view."""

import asyncio

from tracewatch.analytics.v1 import views_pb2 as pb
from tracewatch_analytics.query.catalog import SPAN_ERRORS, TOOL_CALLS
from tracewatch_analytics.query.language import Measure
from tracewatch_analytics.views.panel import Panel, measure, total

MAX_FAILING_SPAN_NAMES = 100

VOLUME = [Measure("calls", "count"), measure(TOOL_CALLS, "errors", "sum", "error")]
BY_TOOL = [
    *VOLUME,
    measure(TOOL_CALLS, "p50", "p50", "duration_ms"),
    measure(TOOL_CALLS, "p95", "p95", "duration_ms"),
    measure(TOOL_CALLS, "traces", "uniqExact", "trace_id"),
    total(TOOL_CALLS, "output_tokens"),
]
COUNT_ERRORS = [Measure("errors", "count")]


async def tool_aggregates(panel: Panel) -> pb.ToolAggregates:
    volume, (tools, truncated), error_concentration = await asyncio.gather(
        panel.cells(TOOL_CALLS, "tool", VOLUME),
        panel.ranking(TOOL_CALLS, "tool", BY_TOOL),
        _error_concentration(panel),
    )
    return pb.ToolAggregates(
        comparison=[pb.ToolRow(**row, error_rate=row["errors"] / row["calls"]) for row in tools],
        volume=[pb.CountsPoint(**point) for point in volume.by_date(lambda cell: cell["calls"])],
        failing_volume=[
            pb.CountsPoint(**point) for point in volume.by_date(lambda cell: cell["errors"] or None)
        ],
        error_concentration=error_concentration,
        truncation=pb.Truncation(truncated=True) if truncated or volume.truncated else None,
    )


async def _error_concentration(panel: Panel) -> pb.ErrorConcentration:
    rows, truncated = await panel.ranking(
        SPAN_ERRORS, "span_name", COUNT_ERRORS, MAX_FAILING_SPAN_NAMES
    )
    counted = [await panel.totals(SPAN_ERRORS, COUNT_ERRORS)] if truncated else rows
    errors = sum(row["errors"] for row in counted)
    return pb.ErrorConcentration(
        rows=[pb.ErrorRow(**row, rate=row["errors"] / max(errors, row["errors"])) for row in rows],
        total_error_spans=errors,
        truncated=truncated,
    )
