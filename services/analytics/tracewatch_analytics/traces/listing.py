"""Lists traces from their rows of totals."""

import json
import re
from typing import Any

from tracewatch.traces.v1 import trace_pb2, traces_pb2
from tracewatch_analytics.query.planning import FIRST_SECOND, LAST_SECOND
from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.traces.documents import read_previews
from tracewatch_analytics.traces.messages import STATUSES
from tracewatch_analytics.traces.trace import shorten
from tracewatch_common.clock import from_microseconds, to_timestamp
from tracewatch_common.errors import InvalidInput
from tracewatch_common.paging import page_size, read_cursor, split_page

LABELS = ("thread_id", "user_id", "release", "environment")
SUMMARY_COLUMNS = (
    *("started_at_us", "position", "trace_id", "agent_name", "root_status_code"),
    *("root_duration_ms", *LABELS),
)
STATS_COLUMNS = {
    "span_count": "span_count",
    "generation_count": "generation_count",
    "tool_call_count": "tool_count",
    "error_count": "error_count",
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "estimated_cost_usd": "estimated_cost_usd",
}
COLUMNS = (*SUMMARY_COLUMNS, *STATS_COLUMNS.values())
LIMITS = {"max_execution_time": 15}

# The quick test finds the text anywhere; the exact one only inside a value, not in a key.
_HOLDS_TEXT = """positionCaseInsensitiveUTF8(document, {text:String}) > 0
    AND match(document, {pattern:String})"""
_REST_OF_A_VALUE = r'(?:(?:[^"\\]|\\.)*"[^:]|[\d.]*[,}\]])'


async def list_traces(
    stores: Stores, request: traces_pb2.ListTracesRequest
) -> traces_pb2.ListTracesResponse:
    size = page_size(request)
    after = read_cursor(request.cursor, tuple[int, int])
    conditions, values = _filters(request, stores.content_cutoff())
    matching = f"FROM traces WHERE {' AND '.join(conditions)}"
    on_page = ""
    if after is not None:
        on_page = """AND timestamp <= {after_second:UInt32}
            AND (started_at_us, position) < ({after_us:Int64}, {after_position:UInt64})"""
        values |= {"after_second": _second(after[0]), "after_us": after[0]}
        values["after_position"] = after[1]
    page = f"""SELECT {", ".join(COLUMNS)} {matching} {on_page}
        ORDER BY project_id DESC, timestamp DESC, started_at_us DESC, position DESC
        LIMIT {size + 1}"""

    lane: Any = "analytics" if request.query else "lookups"
    rows = await stores.clickhouse.query(page, values, LIMITS, lane)
    total = len(rows)
    if after is not None or total > size:
        [[total]] = await stores.clickhouse.query(
            f"SELECT count() {matching}", values, LIMITS, lane
        )
    shown, next_cursor = split_page(rows, size, lambda row: row[:2])
    records = [dict(zip(COLUMNS, row, strict=True)) for row in shown]
    previews = await read_previews(
        stores.clickhouse, [(request.project_id, r["agent_name"], r["position"]) for r in records]
    )
    return traces_pb2.ListTracesResponse(
        data=[_summary(record, previews.get(record["position"], ("", ""))) for record in records],
        total=total,
        next_cursor=next_cursor,
    )


async def read_stats(
    stores: Stores, project_id: str, position: int, started_at_us: int
) -> trace_pb2.TraceStats | None:
    rows = await stores.clickhouse.query(
        f"""SELECT {", ".join(STATS_COLUMNS.values())} FROM traces
        WHERE project_id = {{project_id:String}} AND timestamp = {{second:UInt32}}
            AND position = {{position:UInt64}}""",
        {"project_id": project_id, "second": _second(started_at_us), "position": position},
        lane="lookups",
    )
    return to_stats(dict(zip(STATS_COLUMNS.values(), rows[0], strict=True))) if rows else None


def to_stats(record: dict[str, Any]) -> trace_pb2.TraceStats:
    known = [record[part] for part in ("input_tokens", "output_tokens") if record[part] is not None]
    return trace_pb2.TraceStats(
        **{name: record[column] for name, column in STATS_COLUMNS.items()},
        total_tokens=sum(known) if known else None,
    )


def _filters(
    request: traces_pb2.ListTracesRequest, cutoff: int
) -> tuple[list[str], dict[str, Any]]:
    conditions = ["project_id = {project_id:String}", "received_at > {cutoff:UInt32}"]
    values: dict[str, Any] = {"project_id": request.project_id, "cutoff": _second(cutoff)}
    named = [label for label in LABELS if getattr(request, label)]
    for label in [*named, *(["agent_name"] if request.HasField("agent_name") else [])]:
        conditions.append(f"{label} = {{{label}:String}}")
        values[label] = shorten(getattr(request, label))
    if request.HasField("start"):
        conditions.append("timestamp >= {start_second:UInt32} AND started_at_us >= {start:Int64}")
        values["start"] = request.start.ToMicroseconds()
        values["start_second"] = _second(values["start"])
    if request.HasField("end"):
        conditions.append("timestamp <= {end_second:UInt32} AND started_at_us < {end:Int64}")
        values["end"] = request.end.ToMicroseconds()
        values["end_second"] = _second(values["end"])
        if values["end"] < values.get("start", values["end"]):
            raise InvalidInput("end must not be before start")
    if request.HasField("has_error"):
        conditions.append("error_count > 0" if request.has_error else "error_count = 0")
    if request.query:
        searched = [c for c in conditions if c.startswith(("project_id", "agent_name"))]
        holding = " AND ".join([*searched, _HOLDS_TEXT])
        conditions.append(f"position IN (SELECT position FROM documents WHERE {holding})")
        values["text"] = json.dumps(request.query, ensure_ascii=False)[1:-1]
        values["pattern"] = f"(?i){re.escape(values['text'])}{_REST_OF_A_VALUE}"
    return conditions, values


def _summary(record: dict[str, Any], previews: tuple[str, str]) -> traces_pb2.TraceSummary:
    return traces_pb2.TraceSummary(
        id=record["trace_id"],
        name=record["agent_name"],
        agent_name=record["agent_name"],
        status=STATUSES[record["root_status_code"]],
        has_error=record["error_count"] > 0,
        started_at=to_timestamp(from_microseconds(record["started_at_us"])),
        duration_ms=record["root_duration_ms"],
        input_preview=previews[0],
        output_preview=previews[1],
        stats=to_stats(record),
        **{label: record[label] or None for label in LABELS},
    )


def _second(microseconds: int) -> int:
    """As the `timestamp` column has it."""
    return min(max(microseconds // 10**6, FIRST_SECOND), LAST_SECOND)
