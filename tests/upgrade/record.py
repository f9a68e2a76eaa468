"""Keeps a small data directory of this version, and its answers, for later versions to open.

Run `python -m tests.upgrade.record` for a release that changes what is stored.
"""

import json
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.clickhouse import EMBEDDED
from tests.support.shop import AGENT, END, START, open_shop, send
from tests.support.stack import Stack
from tests.support.waiting import eventually
from tracewatch_cli.backup.snapshot import STORES

RELEASES = Path(__file__).with_name("releases")
# So that nothing has expired when a later version reads it.
SETTINGS = {"content_retention_days": 3650, "event_retention_days": 3650, **EMBEDDED}
QUESTIONS = ("Where is my parcel?", "Has my order shipped?", "Do you sell socks?")


def fill(stack):
    """Puts something in every store, and gives the ids that a test needs."""
    shop = open_shop(stack)
    project = f"/projects/{shop.project_id}"

    def call(verb, path, **body):
        return stack.api.request(verb, path, json=body).raise_for_status().json()

    def get(path):
        return stack.api.get(path).json()

    asked = [
        {"id": f"asked-{number}", "name": AGENT, "input": question, "started_at": START}
        for number, question in enumerate(QUESTIONS)
    ]
    send(stack.api, shop.project_id, asked)
    words = {"name": "User asks where an order is", "agent_name": AGENT, "kind": "signal"}
    taught_id = call("POST", f"{project}/monitors", **words)["id"]
    taught = f"{project}/monitors/{taught_id}"
    eventually(lambda: get(f"{taught}/summary")["traces_seen"] == 15)
    call("PUT", f"{taught}/feedback/asked-2", verdict="include", reason="Socks are an order")
    run = call("POST", f"{taught}/recalibrate")
    eventually(lambda: get(f"{taught}/runs/{run['id']}")["status"] == "succeeded")
    call("PUT", f"{taught}/feedback/asked-1", verdict="exclude")
    call("PUT", f"{taught}/rate-alert", threshold=0.9)
    call("PUT", f"{project}/monitor-board", groups=[{"name": "Mine", "monitor_ids": [taught_id]}])
    call("PUT", "/prices/own", model="private-1", input=1, output=2)
    key = stack.create_key("admin", shop.project_id)
    return {**vars(shop), "taught_id": taught_id, "key": key}


def reads(ids):
    project, window = f"/projects/{ids['project_id']}", f"start={START}&end={END}"
    of_monitor = (f"summary?{window}", f"traces?{window}", "feedback", "runs", "issues")
    views = ("window", "base", "agent_scorecard", "tool_aggregates")
    return [
        project,
        f"{project}/monitors",
        f"{project}/monitor-board",
        f"{project}/monitors/{ids['taught_id']}/rate-alert",
        *(
            f"{project}/monitors/{ids[monitor]}/{read}"
            for monitor in ("signal_id", "behavior_id", "taught_id")
            for read in of_monitor
        ),
        *(f"{project}/analytics?view={v}&start={START}&end_exclusive={END}" for v in views),
        f"/issues/{ids['issue_id']}/occurrences",
        f"/traces/dashboard?project_id={ids['project_id']}",
        f"/traces/refund-0?project_id={ids['project_id']}",
    ]


def pack(data_dir, path):
    with tarfile.open(path, "w:xz") as archive:
        for store in STORES:
            archive.add(data_dir / store, store)


def record(name):
    with tempfile.TemporaryDirectory() as folder:
        with Stack(Path(folder), **SETTINGS) as stack:
            ids = fill(stack)
            answers = {path: stack.api.get(path).raise_for_status().json() for path in reads(ids)}
        pack(stack.data_dir, RELEASES / f"{name}.tar.xz")
    recorded = json.dumps({"ids": ids, "answers": answers}, separators=(",", ":"))
    (RELEASES / f"{name}.json").write_text(recorded + "\n")


if __name__ == "__main__":
    record(version("tracewatch"))
