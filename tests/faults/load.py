"""Users who keep working through any fault, and the record of what they were promised."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import httpx

from tests.analytics.ingest.exports import export, span
from tests.monitors.alerts.receiver import Receiver
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

AGENT = "support"
TOKENS_A_TRACE = 7
BEHAVIOR = "The user asks for a refund. No tool call should fail."
QUESTIONS = ("I want a refund for my order", "Where is my parcel?", "What are your opening hours?")
RETRYABLE = (503, 504)
PATIENCE_SECONDS = 120
SHUNNED_SECONDS = 15
MAX_SURPRISES = 20


class Answer(NamedTuple):
    response: httpx.Response
    attempts: int


class Load:
    """One project with two monitors: `signal` is left to itself, and `behavior` is corrected."""

    def __init__(self, deployment, client, receiver, seed):
        self.deployment, self.receiver, self._seed = deployment, receiver, seed
        self._client = client
        self._gateways = random.Random(seed)
        self._stopping, self._abandoned = threading.Event(), threading.Event()
        self._shunned_until = {}
        self._workers = []
        # By id, whether the trace's tool call failed.
        self.traces = {}
        # By trace id, whether the trace was included.
        self.corrections = {}
        self.tally = Counter()
        # Answers that no fault excuses.
        self.surprises = []
        self._untouched = []

        self.project = deployment.create_project()
        self.root = f"/projects/{self.project}"
        self.post(f"{self.root}/alert-destinations", kind="webhook", url=receiver.url)
        self.signal = self._add_monitor(template="tool_failure")
        self.behavior = self._add_monitor(name="Refunds", kind="tool", expected_behavior=BEHAVIOR)
        for monitor in (self.signal, self.behavior):
            eventually(lambda path=monitor: self.get(path)["status"] == "active", PATIENCE_SECONDS)

    @contextmanager
    def running(self):
        """Whatever was begun is tried until it is acknowledged, so nothing is left in doubt."""
        users = [self._send, self._send, self._export, self._correct, self._triage, self._erase]
        with ThreadPoolExecutor(len(users)) as pool:
            self._workers = [
                pool.submit(self._repeat, user, random.Random(f"{self._seed}/{number}"))
                for number, user in enumerate(users)
            ]
            try:
                self.wait_for_progress()
                yield
            except BaseException:
                self._abandoned.set()
                raise
            finally:
                self._stopping.set()
        for worker in self._workers:
            worker.result()

    def wait_for_progress(self):
        """Until both monitors have counted more traces than had been acknowledged at the call."""
        acknowledged = len(self.traces)

        def has_passed():
            for worker in filter(lambda worker: worker.done(), self._workers):
                worker.result()
            time.sleep(0.2)
            summaries = (self.get(f"{path}/summary") for path in (self.signal, self.behavior))
            return all(summary["traces_seen"] > acknowledged for summary in summaries)

        eventually(has_passed, PATIENCE_SECONDS)

    def get(self, path, **params):
        return self.call("GET", path, params=params).response.json()

    def post(self, path, **body):
        return self.call("POST", path, json=body).response.json()

    def call(self, method, path, also_fine=(), **request):
        """Tries one gateway after another, until one gives a final answer."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        attempts = 0
        while True:
            attempts += 1
            gateway = self._choose_gateway()
            try:
                response = self._client.request(method, gateway + path, timeout=15, **request)
            except httpx.TransportError as error:
                outcome = repr(error)
                self._shunned_until[gateway] = time.monotonic() + SHUNNED_SECONDS
            else:
                if response.is_success or response.status_code in also_fine:
                    return Answer(response, attempts)
                outcome = f"{method} {path} gave {response.status_code} {response.text}"
                if response.status_code not in RETRYABLE:
                    self.surprises.append(outcome)
                    assert len(self.surprises) < MAX_SURPRISES, outcome
            self.tally["retries"] += 1
            assert time.monotonic() < deadline, outcome
            assert not self._abandoned.wait(0.2), outcome

    def _choose_gateway(self):
        """As a load balancer would, it passes over one that has just failed to answer."""
        urls = self.deployment.urls
        healthy = [url for url in urls if self._shunned_until.get(url, 0) < time.monotonic()]
        return self._gateways.choice(healthy or urls)

    def _add_monitor(self, **words):
        added = self.post(f"{self.root}/monitors", agent_name=AGENT, **words)
        return f"{self.root}/monitors/{added['id']}"

    def _repeat(self, user, draw):
        for pause in user(draw):
            if self._stopping.wait(pause):
                return

    def _send(self, draw):
        while True:
            fails = {
                draw.randbytes(8).hex(): draw.random() < 0.3 for _ in range(draw.randint(1, 9))
            }
            traces = [_native_trace(draw, *each) for each in fails.items()]
            # Most are never sent again, so an acknowledgement has to hold.
            for _ in range(1 + (draw.random() < 0.1)):
                self.post("/traces/ingest-batch", project_id=self.project, traces=traces)
            self.traces.update(fails)
            self._untouched.extend(fails)
            yield 0.15

    def _export(self, draw):
        """A trace in two requests, in either order. Its tool call fails."""
        headers = {"content-type": "application/x-protobuf", "x-project-id": self.project}
        while True:
            trace_id = draw.randbytes(16).hex()
            for body in draw.sample(_exports(trace_id), 2):
                self.call("POST", "/v1/traces", content=body, headers=headers)
                time.sleep(draw.uniform(0, 1))
            self.traces[trace_id] = True
            yield 0

    def _correct(self, draw):
        # An attempt that got no answer may still land later, so its trace is not corrected again.
        changeable = []
        while True:
            yield 0.2
            if changeable and draw.random() < 0.2:
                trace_id = changeable.pop(draw.randrange(len(changeable)))
                self.call("DELETE", f"{self.behavior}/feedback/{trace_id}")
                del self.corrections[trace_id]
                self.tally["undos"] += 1
                continue
            trace_ids = [*self._take_untouched(draw), *self._take_untouched(draw)]
            if changeable and draw.random() < 0.2:
                trace_ids.append(changeable.pop(draw.randrange(len(changeable))))
            verdicts = {trace_id: draw.random() < 0.5 for trace_id in trace_ids}
            if verdicts:
                body = {"corrections": [_correction(*each) for each in verdicts.items()]}
                if self.call("POST", f"{self.behavior}/feedback", json=body).attempts == 1:
                    changeable += trace_ids
                self.corrections.update(verdicts)
                self.tally["corrections"] += len(verdicts)

    def _triage(self, draw):
        while True:
            yield draw.uniform(1, 3)
            self.call("POST", f"{self.behavior}/recalibrate", also_fine=[409])
            for issue in self.get(f"{self.behavior}/issues", status="open")["issues"][:1]:
                answer = self.call("PATCH", f"/issues/{issue['id']}", json={"status": "resolved"})
                self.tally.update({"resolutions": 1, "attempts to resolve": answer.attempts})

    def _erase(self, draw):
        while True:
            yield draw.uniform(5, 15)
            for trace_id in self._take_untouched(draw):
                body = {"project_id": self.project, "trace_ids": [trace_id]}
                self.call("POST", "/traces/bulk-delete", json=body)
                del self.traces[trace_id]
                self.tally["erasures"] += 1

    def _take_untouched(self, draw):
        """One of the latest traces, which may not be loaded or judged yet; or none."""
        try:
            return [self._untouched.pop(-draw.randint(1, 40))]
        except IndexError:
            return []


@contextmanager
def new_load(deployment, seed):
    with deployment.client(ADMIN_KEY) as client, Receiver() as receiver:
        yield Load(deployment, client, receiver, seed)


def _correction(trace_id, is_included):
    verdict = {"verdict": "include", "occurrence": True} if is_included else {"verdict": "exclude"}
    return {"trace_id": trace_id, **verdict}


def _native_trace(draw, trace_id, fails):
    usage = {"input_tokens": TOKENS_A_TRACE}
    outcome = {"error": "Timed out"} if fails else {"output": "done"}
    return {
        "id": trace_id,
        "name": AGENT,
        "input": draw.choice(QUESTIONS),
        "output": "I have looked into it.",
        "spans": [
            {"name": "chat", "type": "generation", "model": "gpt-4o", "usage": usage},
            {"name": "issue_refund", "type": "tool", **outcome},
        ],
    }


def _exports(trace_id):
    """The root and its model call, and then the tool call."""
    start = time.time_ns() - 10**9
    common = {"trace_id": trace_id, "start_time_unix_nano": start, "end_time_unix_nano": start + 1}
    root = {"gen_ai.agent.name": AGENT, "input.value": QUESTIONS[0], "output.value": "Sorry."}
    chat = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": TOKENS_A_TRACE}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "issue_refund"}
    return [
        export(span(1, None, root, **common), span(2, 1, chat, **common)),
        export(span(3, 1, tool, status={"code": 2, "message": "Timed out"}, **common)),
    ]
