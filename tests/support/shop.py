"""A small project with something to read on every route."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from tests.support.waiting import eventually

AGENT = "support-agent"
TRACES = 12
FAILED = 3
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
START = f"{TODAY - timedelta(days=6):%Y-%m-%dT%H:%M:%SZ}"
END = f"{TODAY + timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(frozen=True)
class Shop:
    project_id: str
    signal_id: str
    behavior_id: str
    issue_id: str


def refund_trace(number):
    failed = number < FAILED
    refund = {"name": "issue_refund", "type": "tool", "duration_ms": 100 * (number + 1)}
    usage = {"input_tokens": 1000, "output_tokens": 50}
    return {
        "id": f"refund-{number}",
        "name": AGENT,
        "input": f"I want a refund for order {number}.",
        "output": "Your refund has been issued.",
        "started_at": (TODAY - timedelta(days=1 + number % 4)).isoformat(),
        "duration_ms": 2000,
        "spans": [
            {"name": "chat", "type": "generation", "model": "gpt-4o", "usage": usage},
            refund | ({"error": "Card declined"} if failed else {"output": "done"}),
        ],
    }


def send(api, project_id, traces):
    """Returns once they can be read."""
    body = {"project_id": project_id, "traces": traces}
    assert api.post("/traces/ingest-batch", json=body).json()["accepted"] == len(traces)
    listed = {"project_id": project_id}
    eventually(lambda: api.get("/traces/dashboard", params=listed).json()["total"] >= len(traces))


def open_shop(stack):
    api, project_id = stack.api, stack.create_project("Shop")
    send(api, project_id, [refund_trace(number) for number in range(TRACES)])

    def create_monitor(**words):
        path = f"/projects/{project_id}/monitors"
        created = api.post(path, json={"agent_name": AGENT, **words}).raise_for_status().json()
        eventually(lambda: api.get(f"{path}/{created['id']}").json()["status"] == "active")
        return created["id"]

    signal_id = create_monitor(template="tool_failure")
    behavior_id = create_monitor(
        name="Confirms only real refunds",
        kind="tool",
        expected_behavior="The user asks for a refund. The agent confirms it only if it succeeded.",
    )
    api.put(
        f"/projects/{project_id}/monitors/{behavior_id}/feedback/refund-0",
        json={"verdict": "include", "occurrence": True},
    ).raise_for_status()
    issues = api.get("/issues", params={"project_id": project_id}).json()["issues"]
    return Shop(project_id, signal_id, behavior_id, issues[0]["id"])


# For tests that only read.
shared_shop = cache(open_shop)
