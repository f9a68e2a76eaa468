"""Every feature through each interface that offers it, on a small and on a large project."""

import json
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from bench.clients import Clients
from bench.harness import main, median_ms
from bench.load import TRACES_PER_BATCH, Load
from bench.monitors import Project
from tests.support.shop import END, START
from tests.support.waiting import eventually
from tracewatch_cli.demo import script
from tracewatch_cli.demo.traces import AGENT

DOORS = ("gRPC", "REST", "OTLP", "MCP", "Command", "Dashboard")
REPEATS = 7
# What a page does when its button is pressed, in place of the path of a page.
BUTTON = object()
WINDOW = {"start": START, "end_exclusive": END}
QUERY = {
    "from": "tool.called",
    "measures": [{"as": "p95", "agg": "p95", "field": "duration_ms"}],
    "group_by": [{"field": "tool"}],
    **WINDOW,
}
VIEWS = {
    "window": (WINDOW, None),
    "base": (WINDOW, "overview"),
    "agent_scorecard": (WINDOW, "agents"),
    "tool_aggregates": (WINDOW, "tools"),
    "model_scorecard": ({"start": START}, "models"),
    "roi": ({}, "impact"),
}


class Feature(NamedTuple):
    name: str
    rpc: str
    fields: dict
    page: object = None
    command: str | None = None


def features(monitor_id, trace_id, issue_id):
    monitor, trace = {"monitor_id": monitor_id}, {"trace_id": trace_id}
    issue = {"issue_id": issue_id}
    its_page = f"/monitors/{monitor_id}"
    words = {"name": "User asks where an order is", "agent_name": AGENT}
    return [
        Feature("List traces", "ListTraces", {}, "/traces"),
        Feature("Search traces", "ListTraces", {"query": "refund"}, "/traces?query=refund"),
        Feature("Read a trace", "GetTrace", trace, f"/trace/trace.json?id={trace_id}"),
        Feature("Read a conversation", "GetConversation", trace, f"/trace?id={trace_id}"),
        Feature("Diagnosis", "DiagnoseAgents", {}, "/gaps", "doctor"),
        Feature("Read a monitor", "GetMonitor", monitor),
        Feature("Read the board", "ListMonitors", {"include_summary": True}, "", "monitors list"),
        Feature("Save the board", "ReplaceBoard", {}, BUTTON),
        Feature("Summary", "GetMonitorSummary", monitor, its_page, f"monitors show {monitor_id}"),
        Feature("Fitting traces", "ListMonitorTraces", monitor),
        Feature("Correction", "CorrectTrace", monitor | trace | {"verdict": "include"}, BUTTON),
        Feature("Review queue", "ListReviewTraces", monitor, f"{its_page}/review"),
        Feature("Preview a monitor", "PreviewMonitor", {"monitor": words}),
        Feature("List issues", "ListIssues", {}, "/issues"),
        Feature("Occurrences", "ListOccurrences", issue, f"/issues/{issue_id}"),
        Feature("Flag an issue", "UpdateIssue", issue | {"flagged": True}, BUTTON),
        Feature("Alert destinations", "ListAlertDestinations", {}, "/settings/alerts"),
        Feature("Catalog", "GetCatalog", {}, None, "catalog"),
        Feature(
            "Query",
            "RunQuery",
            QUERY,
            "/analytics/query?from=tool.called&measure=p95:duration_ms&group=field:tool",
            "query tool.called -m p95:duration_ms --by tool",
        ),
        *(
            Feature(
                f"View {view}",
                "GetView",
                {"view": view, **window},
                tab and f"/analytics?tab={tab}",
                f"view {view}",
            )
            for view, (window, tab) in VIEWS.items()
        ),
        Feature(
            "Create a monitor",
            "CreateMonitor",
            {"monitor": words | {"agent_name": "idle"}},
            BUTTON,
            "monitors create Refunds --agent idle --no-wait",
        ),
    ]


def run(bench):
    for traces in (1_000, 50_000) if bench.large else (1_000,):
        with bench.running() as stack:
            project = Project(stack, bench.seed)
            ids = fill(project, traces)
            print_row(f"\n{traces:,} traces (ms)", DOORS)
            with Clients(stack, project.id) as clients:
                for feature in features(*ids):
                    time_row(feature.name, calls_of(feature, clients))
                time_sending(clients, project, Load(bench.seed))


def fill(project, traces):
    trace_ids = project.ingest(traces, over=timedelta(days=28))
    monitors = project.create_monitors(len(script.MONITORS))
    eventually(lambda: all(project.seen(each) == traces for each in monitors), seconds=900)
    issue = project.get("/issues", project_id=project.id)["issues"][0]
    return monitors[0].rpartition("/")[2], trace_ids[0], issue["id"]


def calls_of(feature, clients):
    rpc = feature.rpc, feature.fields
    calls = {"gRPC": clients.grpc(*rpc), "REST": clients.rest(*rpc), "MCP": clients.mcp(*rpc)}
    if feature.rpc == "GetTrace":
        calls["MCP"] = clients.mcp("GetConversation", feature.fields | {"full": True})
    if feature.command:
        calls["Command"] = clients.command(feature.command)
    if feature.page is not None:
        is_button = feature.page is BUTTON
        calls["Dashboard"] = clients.button(*rpc) if is_button else clients.page(feature.page)
    return calls


def time_sending(clients, project, load):
    def traces():
        return [load.native_trace() for _ in range(TRACES_PER_BATCH)]

    def batch():
        return "IngestTraceBatch", {"json": {"project_id": project.id, "traces": traces()}}

    def file():
        path = Path(project.stack.data_dir.parent, f"{load.native_trace()['id']}.json")
        path.write_text(json.dumps(traces()))
        return path

    def always_new(prepare):
        calls = [prepare() for _ in range(REPEATS + 1)]

        def call_the_next():
            calls.pop()()

        return call_the_next

    calls = {
        "gRPC": always_new(lambda: clients.grpc(*batch())),
        "REST": always_new(lambda: clients.rest(*batch())),
        "OTLP": always_new(lambda: clients.otlp(load.otlp_batch())),
        "Command": always_new(lambda: clients.command(f"import '{file()}'")),
    }
    time_row(f"Send {TRACES_PER_BATCH} traces", calls)


def time_row(name, calls):
    times = {door: median_ms(call, REPEATS) for door, call in calls.items() if call}
    cells = {door: f"{ms:.{1 if ms < 10 else 0}f}" for door, ms in times.items()}
    print_row(name, [cells.get(door, "") for door in DOORS])


def print_row(name, cells):
    print(f"{name:<24}", *(f"{cell:>10}" for cell in cells), flush=True)


if __name__ == "__main__":
    main(run)
