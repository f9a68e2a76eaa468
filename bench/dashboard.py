"""Times the dashboard's pages in Chromium, up to 200 monitors and a trace of 10,000 spans.

It also times what MCP gives of the same traces, and the diagnosis of 10,000 traces or, with
--large, 1,000,000.
"""

import asyncio
import random
from datetime import timedelta
from functools import partial

from bench.analytics import fill
from bench.clients import Clients
from bench.harness import cpu_seconds, main, median_ms, report
from tests.dashboard.chats import chat, long_chat
from tests.senders.scenario import SUB_AGENT
from tests.senders.test_recordings import Replay
from tests.support.browser import running_chromium, sign_in
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually
from tracewatch_cli.demo.traces import AGENT, make_trace
from tracewatch_common.clock import utc_now

TRACES = 300
REPEATS = 7


def run(bench):
    time_pages(bench)
    time_traces(bench)
    for traces in (10_000, 1_000_000) if bench.large else (10_000,):
        time_diagnosis(bench, traces)


def time_pages(bench):
    with bench.running() as stack, running_chromium() as chromium:
        project = stack.create_project()
        home = f"{stack.url}/ui/projects/{project}"
        page = chromium.new_page()
        sign_in(page, stack, ADMIN_KEY)

        def time_page(work, path):
            time_address(stack, page, work, home + path)

        rng = random.Random(bench.seed)
        starts = [utc_now() - timedelta(days=29 * rng.random()) for _ in range(TRACES)]
        traces = list(map(make_trace, starts))
        body = {"project_id": project, "traces": traces}
        stack.api.post("/traces/ingest-batch", json=body).raise_for_status()

        for count in (50, 200):
            monitors = grow_board(stack.api, project, count)
            time_page(f"Board of {count} monitors", "")
            report(f"Board of {count} monitors: the browser's CPU to update", update_ms(page), "ms")
        time_page("A monitor", f"/monitors/{monitors[0]['id']}")
        time_page("Review", f"/monitors/{monitors[0]['id']}/review")
        time_page("Traces", "/traces")
        time_page("Analytics", "/analytics")


def time_traces(bench):
    result = [{"name": "export", "output": "a line of output " * 60_000}]
    # Lists are the costliest Markdown for their length.
    lists = [(f"{n}. a\n" * 500, [], f"{n}. b\n" * 500) for n in range(50)]
    traces = {
        "Trace of 100 spans": wide_trace(100),
        "Trace of 10,000 spans": wide_trace(10_000),
        "Chat of 60 exchanges in 540 spans": long_chat(),
        "Result of 1 MB": chat("result", [("Export it.", result, "Done.")]),
        "100 turns of the costliest Markdown": chat("lists", lists),
    }
    with bench.running() as stack, running_chromium() as chromium:
        replay = Replay(stack, "langgraph_openinference").wait()
        replay.store(*traces.values())
        ids = {"LangGraph turn": replay.turns[SUB_AGENT]["trace_ids"][0]}
        ids |= {work: trace["id"] for work, trace in traces.items()}
        page = chromium.new_page()
        sign_in(page, stack, ADMIN_KEY)
        for work, trace_id in ids.items():
            address = f"{stack.url}/ui/projects/{replay.project}/trace?id={trace_id}"
            time_address(stack, page, work, address)
            for name, more in {"get_trace": {}, "get_trace, full": {"full": True}}.items():
                arguments = {"project_id": replay.project, "trace_id": trace_id, **more}
                call = partial(get_trace, stack.api, arguments)
                size = f"ms ({len(call()) / 1000:,.1f} KB)"
                report(f"{work}: {name}", median_ms(call, REPEATS), size)


def time_diagnosis(bench, traces):
    # The rows are spread over 30 days of arrival, and all of them should be examined.
    with bench.stack(content_retention_days=40) as stack, stack:
        project = stack.create_project()
        stack.stop()
        asyncio.run(fill(stack.data_dir, project, traces, bench.seed))
        stack.start()
        path = f"/projects/{project}"
        agents = stack.api.get(f"{path}/diagnosis").json()["agents"]
        assert sum(agent["traces"] for agent in agents) == traces
        for agent in agents:
            body = {"agent_name": agent["agent_name"], "template": "tool_failure"}
            monitor = stack.api.post(f"{path}/monitors", json=body).json()["id"]
        eventually(lambda: '"learning"' not in stack.api.get(f"{path}/monitors").text)
        with Clients(stack, project) as clients:
            for work, call in {
                "diagnosis": clients.rest("DiagnoseAgents", {}),
                "a monitor, with its diagnosis": clients.rest(
                    "GetMonitor", {"monitor_id": monitor}
                ),
                "the board": clients.page(""),
                "the board's marks": clients.page("/gaps"),
                "the Agents page": clients.page("/analytics?tab=agents"),
                "doctor": clients.command("doctor"),
            }.items():
                report(f"{traces:,} traces: {work}", median_ms(call, REPEATS), "ms")


def time_address(stack, page, work, address):
    def fetch():
        answer = page.request.get(address)
        assert answer.ok
        return answer

    # The page that is open would update itself meanwhile.
    page.goto("about:blank")
    size = len(fetch().body())
    before = cpu_seconds(stack.process.pid)
    report(f"{work}: answered", median_ms(fetch, REPEATS), f"ms ({size / 1000:,.0f} KB)")
    used = cpu_seconds(stack.process.pid) - before
    report(f"{work}: the server's CPU", 1000 * used / (REPEATS + 1), "ms")
    report(f"{work}: loaded", median_ms(lambda: page.goto(address), REPEATS), "ms")


def get_trace(api, arguments):
    params = {"name": "get_trace", "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    result = api.post("/mcp", json=message).json()["result"]
    assert not result["isError"], result
    return result["content"][0]["text"].encode()


def update_ms(page):
    """What one live update costs the page's main thread."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    for _ in range(REPEATS):
        page.evaluate("import('/ui/static/page.js').then((page) => page.refresh())")
    metrics = {m["name"]: m["value"] for m in devtools.send("Performance.getMetrics")["metrics"]}
    devtools.detach()
    return 1000 * metrics["TaskDuration"] / REPEATS


def wide_trace(count):
    spans = [
        {
            "id": str(n),
            "parent_id": str(n // 10) if n else None,
            "name": f"step {n}",
            "type": "tool",
            "input": {"page": n},
            "output": "a line of output " * 10,
            "duration_ms": n % 900,
        }
        for n in range(count)
    ]
    return {"id": f"wide-{count}", "name": "crawler", "spans": spans}


def grow_board(api, project, count):
    path = f"/projects/{project}/monitors"
    for n in range(len(api.get(path).json()["monitors"]), count):
        body = {"name": f"Tool failure {n}", "agent_name": AGENT, "template": "tool_failure"}
        api.post(path, json=body).raise_for_status()

    def judged():
        monitors = api.get(path).json()["monitors"]
        return all(monitor["status"] == "active" for monitor in monitors) and monitors

    return eventually(judged, seconds=900)


if __name__ == "__main__":
    main(run)
