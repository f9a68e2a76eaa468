"""The aggregates behind a cost measure, and the message that they add up to."""

from collections.abc import Mapping
from typing import Any

from tracewatch.analytics.v1 import cost_pb2 as pb
from tracewatch.analytics.v1.query_pb2 import GenerationCost, TraceCost
from tracewatch_analytics.prices.late import (
    CALLS_OF_A_TRACE,
    UNPRICED_GENERATION,
    LatePrices,
    LateSql,
)
from tracewatch_analytics.query.language import Measure
from tracewatch_analytics.storage.parameters import Parameters
from tracewatch_common.clock import to_timestamp

MAX_UNPRICED_MODELS_LISTED = 100


def cost_columns(measure: Measure, prices: LatePrices, bind: Parameters) -> dict[str, str]:
    """The dollars are under the measure's alias, so it can order rows. No alias holds a dot."""
    late = LateSql(prices, bind) if prices.tariffs else None
    if measure.aggregation == "generation_cost":
        left = f" AND NOT {late.generation_is_priced}" if late else ""
        return {
            measure.alias: f"sumOrNull({late.generation_usd if late else 'estimated_cost_usd'})",
            "cost.unpriced": f"countIf({UNPRICED_GENERATION}{left})",
        }
    unpriced = f"groupUniqArrayArray({late.calls_left if late else CALLS_OF_A_TRACE}.model)"
    columns = {
        measure.alias: f"sumOrNull({late.trace_usd if late else 'estimated_cost_usd'})",
        "cost.traces": "count()",
        "cost.stored": "count(estimated_cost_usd)",
        "cost.priced_tokens": f"sum({late.trace_priced_tokens if late else 'cost_priced_tokens'})",
        "cost.total_tokens": "ifNull(sum(input_tokens), 0) + ifNull(sum(output_tokens), 0)",
        "cost.missing_usage": "countIf(generations_with_usage < generation_count)",
        "cost.unpriced": f"arraySlice(arraySort({unpriced}), 1, {MAX_UNPRICED_MODELS_LISTED + 1})",
    }
    if late:
        columns["cost.late"] = f"sumMap({late.priced_calls}.model, {late.usd_of_calls})"
    return columns


def steady(total: Any) -> Any:
    """The last digits of a real sum depend on the order in which rows were read."""
    return float(f"{total:.12g}") if isinstance(total, float) else total


def generation_cost(usd: float | None, row: Mapping[str, Any]) -> GenerationCost:
    return GenerationCost(
        estimated_cost_usd=usd, priced=usd is not None and not row["cost.unpriced"]
    )


def trace_cost(usd: float | None, row: Mapping[str, Any], prices: LatePrices) -> TraceCost:
    """A `row` without the cost columns stands for no traces."""
    left: list[str] = row.get("cost.unpriced", [])
    unpriced = [model for model in left if model not in prices.deferred]
    any_deferred, cut_short = unpriced != left, len(left) > MAX_UNPRICED_MODELS_LISTED
    reasons = {
        "unpriced_models": unpriced,
        "missing_usage": row.get("cost.missing_usage"),
        "unbackfilled_traces": any_deferred,
        "live_priced_breakdown_truncated": any_deferred,
        "model_rollup_truncated": cut_short,
    }
    late = {model: steady(usd) for model, usd in zip(*row.get("cost.late", ()), strict=True)}
    if not late:
        source, coverage = pb.COST_SOURCE_STORED, pb.ATTRIBUTION_COVERAGE_NONE
    elif row["cost.stored"]:
        source, coverage = pb.COST_SOURCE_MIXED, pb.ATTRIBUTION_COVERAGE_UNWRITTEN_ONLY
    else:
        source, coverage = pb.COST_SOURCE_QUERY_TIME, pb.ATTRIBUTION_COVERAGE_ALL
    priced_tokens, tokens = row.get("cost.priced_tokens", 0), row.get("cost.total_tokens", 0)
    cost = pb.Cost(
        estimated_cost_usd=usd if row.get("cost.traces") else 0,
        priced_tokens=priced_tokens,
        total_tokens=tokens,
        priced_token_share=priced_tokens / tokens if tokens else None,
        unpriced_models=unpriced[:MAX_UNPRICED_MODELS_LISTED],
        pricing_fetched_at=to_timestamp(prices.fetched_at),
        cost_source=source,
        cost_lower_bound=any(reasons.values()),
        cost_lower_bound_reasons=[reason for reason, holds in reasons.items() if holds],
        model_breakdown_truncated=any_deferred or cut_short,
    )
    return TraceCost(cost=cost, attribution=pb.Attribution(coverage=coverage, values=late))
