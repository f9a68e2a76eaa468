"""Drives alerts from outside, as a user does."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from tests.support.waiting import eventually

BEHAVIOR = "The user asks for a refund. No tool call should fail."


class Shop:
    """A project whose agent handles refunds with tools that may fail."""

    def __init__(self, api, project):
        self.api, self.project = api, project
        self.root = f"/projects/{project}"

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def add_destination(self, receiver, kind="webhook", **fields):
        return self.post(f"{self.root}/alert-destinations", kind=kind, url=receiver.url, **fields)

    def add_monitor(self, **words):
        words = words or {"kind": "tool", "expected_behavior": BEHAVIOR}
        added = self.post(f"{self.root}/monitors", name="Refunds", agent_name="support", **words)
        path = f"{self.root}/monitors/{added['id']}"
        eventually(lambda: self.api.get(path).json()["status"] == "active")
        return path

    def send(self, *tools, failing=True):
        outcome = {"status": "error", "error": "Timed out"} if failing else {"output": "ok"}
        traces = [
            {
                "id": str(uuid4()),
                "name": "support",
                "input": "I want a refund",
                "output": "I have looked into it.",
                "spans": [{"name": tool, "type": "tool", **outcome}],
            }
            for tool in tools
        ]
        self.post("/traces/ingest-batch", project_id=self.project, traces=traces)
        last = {"project_id": self.project, "otel_trace_id": traces[-1]["id"]}
        status = "/traces/ingest-status"
        eventually(lambda: self.api.get(status, params=last).json()["status"] == "ready")

    def update_issue(self, issue, **change):
        self.api.patch(f"/issues/{issue['id']}", json=change).raise_for_status()

    def log(self, destination):
        path = f"{self.root}/alert-destinations/{destination['id']}/deliveries"
        return self.api.get(path).json()["deliveries"][::-1]

    def count_events(self, event):
        now = datetime.now(UTC).replace(microsecond=0)
        query = {
            "from": event,
            "start": (now - timedelta(hours=1)).isoformat(),
            "end_exclusive": (now + timedelta(hours=1)).isoformat(),
            "measures": [{"agg": "count", "as": "events"}],
        }
        return self.post(f"{self.root}/analytics/query", **query)["rows"][0]["events"]
