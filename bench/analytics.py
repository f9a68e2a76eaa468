"""Times every view and a spread of queries at 10,000 traces and, with --large, 1,000,000.

Rows go straight into the event store: 3 model calls and 5 tool calls a trace, over 30 days. One
trace in fifty uses a private model, so the cost figures include the search for late prices.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

from bench.harness import cpu_seconds, main, median_ms, report
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually
from tracewatch_analytics.storage.clickhouse import open_clickhouse
from tracewatch_analytics.storage.schema import EVENT_TABLES
from tracewatch_common.settings import Settings

DAYS = 30
REPEATS = 9
END = int(time.time()) // 86_400 * 86_400
START = END - DAYS * 86_400
WINDOW = {
    "start": datetime.fromtimestamp(START, UTC).isoformat(),
    "end_exclusive": datetime.fromtimestamp(END, UTC).isoformat(),
}
VIEWS = ["window", "base", "agent_scorecard", "tool_aggregates", "model_scorecard", "roi"]

# `trace` numbers the traces and `call` the calls in one; `dice(n)` is a seeded roll for the row.
SOURCE = """
    WITH intDiv(number, {calls:UInt8}) AS trace, number % {calls:UInt8} AS call,
        n -> cityHash64({seed:UInt64}, number, n) AS dice,
        n -> cityHash64({seed:UInt64}, trace, n) AS trace_dice,
        toDateTime({start:UInt32} + intDiv(trace * {seconds:UInt64}, {traces:UInt64})) AS began,
        trace_dice(0) % 50 = 0 AS is_private"""
EVERY_ROW = {
    "project_id": "{project:String}",
    "timestamp": "began",
    "received_at": "began",
    "actor": "'api_key'",
    "surface": "'rest'",
    "user_id": "concat('user-', toString(trace_dice(1) % 20000))",
    "position": "trace + 1",
    "trace_id": "lower(hex(sipHash128(trace)))",
    "agent_name": "concat('agent-', toString(trace_dice(2) % 8))",
    "release": "concat('1.', toString(intDiv(trace * 10, {traces:UInt64})))",
}
EVERY_SPAN = EVERY_ROW | {"span_id": "lower(hex(dice(3)))"}
EVERY_CALL = EVERY_SPAN | {"duration_ms": "dice(4) % 3000000 / 1000", "error": "dice(5) % 25 = 0"}
ROWS = {
    ("traces", 1): EVERY_ROW
    | {
        "root_status_code": "if(dice(3) % 20 = 0, 'ERROR', 'OK')",
        "root_duration_ms": "dice(4) % 20000000 / 1000",
        "error_count": "dice(5) % 3 = 0",
        "input_tokens": "3000",
        "output_tokens": "600",
        "estimated_cost_usd": "if(is_private, NULL, dice(6) % 10000 / 1e6)",
        "cost_priced_tokens": "if(is_private, 0, 3600)",
        "unpriced_calls": """arrayWithConstant(
            3 * is_private, ('acme-1', '', began, 900, 9, 0, 0, 0, ''))""",
        "tool_count": "5",
        "generation_count": "3",
        "generations_with_usage": "3",
        "generations_with_model": "3",
    },
    ("generations", 3): EVERY_CALL
    | {
        "model": "if(is_private, 'acme-1', concat('model-', toString(trace_dice(6) % 6)))",
        "previous_call_at": "if(call = 0, toDateTime(0), began)",
        "input_tokens": "500 + dice(7) % 1000",
        "output_tokens": "100 + dice(8) % 200",
        "estimated_cost_usd": "if(is_private, NULL, dice(9) % 3000 / 1e6)",
    },
    ("tool_calls", 5): EVERY_CALL | {"tool": "concat('tool-', toString(call * 6 + dice(6) % 6))"},
    ("span_errors", 1): EVERY_SPAN | {"span_name": "concat('tool-', toString(dice(6) % 30))"},
}

COUNT = {"as": "n", "agg": "count"}
QUERIES = {
    "count and p95 by day": {
        "from": "trace.processed",
        "measures": [COUNT, {"as": "p95", "agg": "p95", "field": "root_duration_ms"}],
        "group_by": [{"bucket": "day"}],
    },
    "failed runs by agent and release": {
        "from": "trace.processed",
        "measures": [COUNT],
        "filters": [{"field": "root_status_code", "op": "eq", "value": "ERROR"}],
        "group_by": [{"field": "agent_name"}, {"field": "release"}],
    },
    "the ten costliest users": {
        "from": "trace.processed",
        "measures": [{"as": "cost", "agg": "trace_cost"}],
        "group_by": [{"field": "user_id"}],
        "order_by": [{"measure": "cost", "direction": "desc"}],
        "limit": 10,
    },
    "cost by model and week": {
        "from": "generation.completed",
        "measures": [{"as": "cost", "agg": "generation_cost"}],
        "group_by": [{"field": "model"}, {"bucket": "week"}],
    },
    "slowest tools": {
        "from": "tool.called",
        "measures": [{"as": "p99", "agg": "p99", "field": "duration_ms"}],
        "group_by": [{"field": "tool"}],
        "order_by": [{"measure": "p99", "direction": "desc"}],
    },
    "distinct traces by tool and agent": {
        "from": "tool.called",
        "measures": [{"as": "traces", "agg": "uniqExact", "field": "trace_id"}],
        "group_by": [{"field": "tool"}, {"field": "agent_name"}],
    },
    "traces joined with tool calls by agent": {
        "from": "trace.processed",
        "measures": [COUNT],
        "group_by": [{"field": "agent_name"}],
        "join": {"from": "tool.called", "on": "agent_name", "measures": [COUNT | {"as": "calls"}]},
    },
    "most tool time by trace, joined with model calls": {
        "from": "tool.called",
        "measures": [{"as": "ms", "agg": "sum", "field": "duration_ms"}],
        "group_by": [{"field": "trace_id"}],
        "order_by": [{"measure": "ms", "direction": "desc"}],
        "limit": 20,
        "join": {"from": "generation.completed", "on": "trace_id", "measures": [COUNT]},
    },
}
HEAVY_QUERY = {
    "from": "tool.called",
    "measures": [
        {
            "as": f"p{ms}",
            "agg": "p99",
            "field": "duration_ms",
            "filter": {"field": "duration_ms", "op": "gt", "value": ms},
        }
        for ms in range(16)
    ],
    "group_by": [{"field": "span_id"}, {"field": "trace_id"}, {"field": "user_id"}],
    "order_by": [{"measure": "p0", "direction": "desc"}],
}


async def fill(data_dir, project, traces, seed):
    values = {"project": project, "traces": traces, "seed": seed}
    values |= {"start": START, "seconds": END - START}
    async with open_clickhouse(Settings(data_dir=data_dir)) as clickhouse:
        for (table, calls), columns in ROWS.items():
            await clickhouse.command(
                f"""INSERT INTO {table} ({", ".join(columns)}) {SOURCE}
                SELECT {", ".join(columns.values())} FROM numbers({traces * calls})""",
                values | {"calls": calls},
            )
        for table in EVENT_TABLES:
            await clickhouse.command(f"OPTIMIZE TABLE {table.name} FINAL")


def time_reads(stack, project, traces):
    api, path, size = stack.api, f"/projects/{project}/analytics", f"{traces:,} traces"

    def time_call(work, call):
        before = cpu_seconds(stack.process.pid)
        ms = median_ms(lambda: call().raise_for_status(), REPEATS)
        cpu_ms = 1000 * (cpu_seconds(stack.process.pid) - before) / (REPEATS + 1)
        report(f"{size}: {work}", ms, f"ms ({cpu_ms:.0f} ms of CPU)")

    def view(name):
        return partial(api.get, path, params={"view": name, **WINDOW})

    assert view("window")().json()["totals"]["traces"] == traces
    for name in VIEWS:
        time_call(f"view {name}", view(name))
    for name, query in QUERIES.items():
        time_call(name, partial(api.post, f"{path}/query", json=query | WINDOW))

    api.put("/prices/own", json={"model": "acme-1", "input": 1, "output": 2}).raise_for_status()
    for name in ("window", "base", "model_scorecard"):
        time_call(f"view {name}, 2% priced at query time", view(name))
    started = time.perf_counter()
    api.post(f"{path}/backfill").raise_for_status()
    report(f"{size}: backfill", 1000 * (time.perf_counter() - started), "ms")


def time_ingest_beside_heavy_queries(stack, project):
    def ask():
        with stack.client(ADMIN_KEY) as api:
            return api.post(f"/projects/{project}/analytics/query", json=HEAVY_QUERY | WINDOW)

    def send_until_ready():
        body = {"project_id": project, "trace": {"name": "agent-0"}}
        sent = stack.api.post("/traces/ingest", json=body).raise_for_status().json()
        which = {"project_id": project, "otel_trace_id": sent["trace_id"]}
        eventually(lambda: "ready" in stack.api.get("/traces/ingest-status", params=which).text)

    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(ask) for _ in range(4)]
        report(
            "a trace from sent to ready, beside 4 heavy queries", median_ms(send_until_ready), "ms"
        )
        for answer in (each.result() for each in asked):
            report(
                f"heavy query answered {answer.status_code}", answer.elapsed.total_seconds(), "s"
            )


def run(bench):
    for traces in (10_000, 1_000_000) if bench.large else (10_000,):
        with bench.stack() as stack, stack:
            project = stack.create_project()
            stack.stop()
            asyncio.run(fill(stack.data_dir, project, traces, bench.seed))
            stack.start()
            time_reads(stack, project, traces)
            if traces > 10_000:
                time_ingest_beside_heavy_queries(stack, project)


if __name__ == "__main__":
    main(run)
