"""A project as its dashboard's tests see it."""

import html
import re
from datetime import timedelta

from tests.support.waiting import eventually
from tracewatch_cli.demo.traces import AGENT, make_trace
from tracewatch_common.clock import utc_now

TABS = ["overview", "agents", "tools", "models", "impact"]
PAGES = [
    *("", "/monitors/new", "/traces", "/issues", "/analytics/query"),
    *("/settings", "/settings/keys", "/settings/alerts"),
    *(f"/analytics?tab={tab}" for tab in TABS),
]


def text_of(response, status=200):
    assert response.status_code == status, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


class Site:
    """A project in the running product, with an admin key of its own."""

    def __init__(self, stack, project=None):
        self.stack = stack
        self.api = stack.api
        self.project = project or stack.create_project()
        self.key = stack.create_key("admin", self.project)
        self.path = f"/projects/{self.project}"
        self.home = f"{stack.url}/ui{self.path}"

    def send(self, *traces):
        body = {"project_id": self.project, "traces": traces}
        assert self.api.post("/traces/ingest-batch", json=body).json()["rejected"] == []
        params = {"project_id": self.project, "otel_trace_id": traces[-1]["id"]}
        eventually(
            lambda: self.api.get("/traces/ingest-status", params=params).json()["status"] == "ready"
        )

    def send_support_traces(self, count):
        """The same conversations at every run, moved to the last day or so."""
        origin = utc_now().replace(2026, 1, 5, 0, 0, 0, 0)
        traces = [make_trace(origin + timedelta(minutes=n)) for n in range(count)]
        for n, trace in enumerate(traces):
            trace.update(
                started_at=(utc_now() - timedelta(minutes=10 + n)).isoformat(), ended_at=None
            )
        self.send(*traces)

    def add_monitor(self, name, agent_name=AGENT, **fields):
        body = {"name": name, "agent_name": agent_name, **fields}
        return self.api.post(f"{self.path}/monitors", json=body).raise_for_status().json()["id"]

    def read(self, path):
        return self.api.get(self.path + path).raise_for_status().json()
