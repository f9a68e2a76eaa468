"""One project's senders offer ten times what can be stored, and ignore Retry-After."""

import http.client
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from tests.support.memory import MIB, growing_at_most
from tests.support.shop import END, START
from tests.support.stack import ADMIN_KEY, Stack
from tests.support.waiting import eventually

SENDERS = 128
BATCH_TRACES = 400
TRACE = {
    "name": "agent",
    "input": "Where is my parcel? " * 100,
    "spans": [{"name": "search", "type": "tool", "output": "It left the depot. " * 40}] * 4,
}


@contextmanager
def flooding(stack, project):
    """Gives the answers so far, counted by status and Retry-After."""
    body = json.dumps({"project_id": project, "traces": [TRACE] * BATCH_TRACES}).encode()
    answers, done = [], threading.Event()

    def send():
        with closing(http.client.HTTPConnection("127.0.0.1", stack.port)) as connection:
            while not done.wait(0.25):
                headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
                connection.request("POST", "/traces/ingest-batch", body, headers)
                answer = connection.getresponse()
                answer.read()
                answers.append((answer.status, answer.getheader("Retry-After")))

    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(send) for _ in range(SENDERS)]
        try:
            yield lambda: Counter(answers[:])
        finally:
            done.set()
    for sender in senders:
        sender.result()


class Project:
    def __init__(self, stack):
        self.api, self.id = stack.api, stack.create_project()
        words = {"agent_name": "agent", "template": "tool_failure"}
        monitor = self.api.post(f"/projects/{self.id}/monitors", json=words).json()["id"]
        self.monitor = f"/projects/{self.id}/monitors/{monitor}"
        self.send_and_wait_until_judged()

    def judged(self):
        return self.api.get(f"{self.monitor}/summary").raise_for_status().json()["traces_seen"]

    def send_and_wait_until_judged(self):
        before = self.judged()
        body = {"project_id": self.id, "trace": TRACE}
        self.api.post("/traces/ingest", json=body).raise_for_status()
        eventually(lambda: self.judged() > before, seconds=120)

    def read(self):
        self.api.get("/traces/dashboard", params={"project_id": self.id}).raise_for_status()
        measures = [{"agg": "count", "as": "traces"}]
        query = {"from": "trace.processed", "start": START, "end_exclusive": END}
        path = f"/projects/{self.id}/analytics/query"
        self.api.post(path, json=query | {"measures": measures}).raise_for_status()


def test_a_flood_is_refused_in_bounded_memory_and_starves_nobody(tmp_path):
    stored, refused = (201, None), (503, "1")
    with Stack(tmp_path, max_backlog_mib=32) as stack:
        busy, quiet = Project(stack), Project(stack)
        parts = map(stack.part, ["gateway", "analytics", "monitors", "learning"])
        with growing_at_most(1500 * MIB, parts) as rises, flooding(stack, busy.id) as answers:
            eventually(lambda: answers()[stored] >= 10, seconds=120)
            busy.read()
            quiet.send_and_wait_until_judged()
            assert busy.judged() < answers()[stored] * BATCH_TRACES
            eventually(lambda: answers()[refused] >= 9 * answers()[stored], seconds=120)
        print(answers(), {each.cmdline()[0]: rises[each] // MIB for each in rises})
        assert answers().keys() == {stored, refused}
        stack.kill()
