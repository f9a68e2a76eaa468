"""Fills the demo's project, starts its monitors, then keeps a trickle of traces coming."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta

from tracewatch_cli.client import Client
from tracewatch_cli.demo import script
from tracewatch_cli.demo.traces import Json, make_trace, traces_of_hour
from tracewatch_common.clock import utc_now
from tracewatch_common.errors import Unavailable

HISTORY_HOURS = 30 * 24
BATCH_SIZE = 500
TRICKLE_SECONDS = 10


async def run_demo(client: Client, project_id: str) -> None:
    sent = await asyncio.to_thread(_send_history, client, project_id, utc_now())
    print(f"The demo holds {sent:,} made-up traces. Learning its monitors...", flush=True)
    await asyncio.to_thread(_create_monitors, client, project_id)
    while True:
        monitors = await asyncio.to_thread(_read_monitors, client, project_id)
        if all(monitor["status"] != "learning" for monitor in monitors):
            break
        await asyncio.sleep(0.5)
    print("", *map(_describe, monitors), "", sep="\n")
    print(f"A new trace arrives every {TRICKLE_SECONDS} s.", flush=True)
    while True:
        await asyncio.sleep(TRICKLE_SECONDS)
        # A part that is being restarted costs the demo one trace, and nothing more.
        with suppress(Unavailable):
            await asyncio.to_thread(_send, client, project_id, [make_trace(utc_now())])


def _send_history(client: Client, project_id: str, now: datetime) -> int:
    this_hour = now.replace(minute=0, second=0, microsecond=0)
    hours = [this_hour - timedelta(hours=ago) for ago in reversed(range(HISTORY_HOURS))]
    made = (trace for hour in hours for trace in traces_of_hour(hour))
    traces = [trace for trace in made if datetime.fromisoformat(trace["ended_at"]) <= now]
    for first in range(0, len(traces), BATCH_SIZE):
        _send(client, project_id, traces[first : first + BATCH_SIZE])
    return len(traces)


def _send(client: Client, project_id: str, traces: list[Json]) -> None:
    client.call("POST", "/traces/ingest-batch", json={"project_id": project_id, "traces": traces})


def _create_monitors(client: Client, project_id: str) -> None:
    # After the first start the monitors are the user's to rename or delete.
    if _read_monitors(client, project_id):
        return
    groups: dict[str, list[str]] = {"Customers": [], "Reliability": []}
    for agent, monitors in [
        (script.SUPPORT_AGENT, script.MONITORS),
        (script.SHOPPING_AGENT, script.SHOPPING_MONITORS),
    ]:
        for words in monitors:
            body = {"agent_name": agent, **words}
            made = client.call("POST", f"/projects/{project_id}/monitors", json=body)
            group = "Customers" if made["name"].startswith("User ") else "Reliability"
            groups[group].append(made["id"])
    board = {"groups": [{"name": name, "monitor_ids": ids} for name, ids in groups.items()]}
    client.call("PUT", f"/projects/{project_id}/monitor-board", json=board)


def _read_monitors(client: Client, project_id: str) -> list[Json]:
    listed = client.call(
        "GET", f"/projects/{project_id}/monitors", params={"include_summary": True}
    )
    return list(listed["monitors"])


def _describe(monitor: Json) -> str:
    summary = monitor["summary"]
    if monitor["status"] == "failed":
        return f"  {monitor['name']:<42} failed, and will be retried: {monitor['last_error']}"
    counts = f"{summary['fit_count']:>5,} of {summary['traces_seen']:,} traces"
    return f"  {monitor['name']:<42} {summary['rate'] or 0:>6.1%} {counts}"
