import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx

from tests.support.stack import ADMIN_KEY, Stack
from tests.support.waiting import eventually
from tracewatch_common.clock import utc_now

SENDERS = 4
CRASHES = 3


def make_trace(trace_id):
    spans = [
        {"name": "chat", "type": "generation", "model": "gpt-4o", "usage": {"input_tokens": 7}},
        {"name": "search", "type": "tool", "error": "Timed out"},
    ]
    return {"id": trace_id, "name": "agent", "input": "Where is my parcel?", "spans": spans}


def send_until(done, stack, project, sender, acknowledged):
    """Sends a batch until it is acknowledged, and never again: an acknowledgement has to hold."""
    with stack.client(ADMIN_KEY) as api:
        for batch in itertools.count():
            ids = [f"{sender}-{batch}-{number}" for number in range(1 + 3 * sender)]
            body = {"project_id": project, "traces": [make_trace(each) for each in ids]}
            while not is_acknowledged(api, body):
                time.sleep(0.05)
            acknowledged.extend(ids)
            if done.wait(0.03):
                return


def is_acknowledged(api, body):
    try:
        status = api.post("/traces/ingest-batch", json=body).status_code
    except httpx.TransportError:
        return False
    assert status in (201, 503)
    return status == 201


def total(api, project, event, **measure):
    now = utc_now().replace(microsecond=0)
    query = {
        "from": event,
        "start": (now - timedelta(days=1)).isoformat(),
        "end_exclusive": (now + timedelta(days=1)).isoformat(),
        "measures": [{"as": "total", "agg": "count"} | measure],
    }
    return api.post(f"/projects/{project}/analytics/query", json=query).json()["rows"][0]["total"]


def test_every_acknowledged_trace_counts_once_after_everything_is_killed(tmp_path, database_url):
    rng = random.Random(1)
    acknowledged = []
    done = threading.Event()
    with Stack(tmp_path, database_url=database_url) as stack, ThreadPoolExecutor(SENDERS) as pool:
        api, project = stack.api, stack.create_project()
        words = {"name": "A tool call failed", "agent_name": "agent", "kind": "signal"}
        monitor = api.post(f"/projects/{project}/monitors", json=words).json()["id"]

        def summary():
            return api.get(f"/projects/{project}/monitors/{monitor}/summary").json()

        senders = [
            pool.submit(send_until, done, stack, project, sender, acknowledged)
            for sender in range(SENDERS)
        ]
        try:
            for _ in range(CRASHES):
                before = summary()["traces_seen"]
                eventually(lambda before=before: summary()["traces_seen"] > before)
                time.sleep(rng.uniform(0, 0.5))
                stack.kill()
                stack.start()
        finally:
            done.set()
        for sender in senders:
            sender.result()

        count = len(acknowledged)
        eventually(lambda: summary()["traces_seen"] >= count, seconds=120)
        assert (summary()["traces_seen"], summary()["fit_count"]) == (count, count)
        for event in ("trace.processed", "generation.completed", "tool.called", "span.errored"):
            assert total(api, project, event) == count, event
        tokens = total(api, project, "trace.processed", agg="sum", field="input_tokens")
        assert tokens == 7 * count
        assert api.get("/traces/dashboard", params={"project_id": project}).json()["total"] == count
