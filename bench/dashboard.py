"""Times the dashboard's pages in Chromium, up to 200 monitors and a trace of 10,000 spans."""

import random
from datetime import timedelta

from bench.harness import cpu_seconds, main, median_ms, report
from tests.support.browser import running_chromium, sign_in
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually
from tracewatch_cli.demo.traces import AGENT, make_trace
from tracewatch_common.clock import utc_now

TRACES = 300
REPEATS = 7


def run(bench):
    with bench.running() as stack, running_chromium() as chromium:
        project = stack.create_project()
        home = f"{stack.url}/ui/projects/{project}"
        page = chromium.new_page()
        sign_in(page, stack, ADMIN_KEY)

        def time_page(work, path):
            def fetch():
                assert page.request.get(home + path).ok

            # The page that is open would update itself meanwhile.
            page.goto("about:blank")
            fetch()
            before = cpu_seconds(stack.process.pid)
            report(f"{work}: answered", median_ms(fetch, REPEATS), "ms")
            used = cpu_seconds(stack.process.pid) - before
            report(f"{work}: the server's CPU", 1000 * used / (REPEATS + 1), "ms")
            report(f"{work}: loaded", median_ms(lambda: page.goto(home + path), REPEATS), "ms")

        rng = random.Random(bench.seed)
        starts = [utc_now() - timedelta(days=29 * rng.random()) for _ in range(TRACES)]
        traces = [*map(make_trace, starts), wide_trace(100), wide_trace(10_000)]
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
        for spans in (100, 10_000):
            time_page(f"Trace of {spans:,} spans", f"/trace?id=wide-{spans}")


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
