"""Times learning, judging, runs, review and previews from outside."""

import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

from bench.harness import cpu_seconds, main, report
from tests.support.waiting import eventually
from tracewatch_cli.demo.traces import make_trace

SIGNALS = (
    "User asks for a refund",
    "User asks where an order is",
    "User wants to change the delivery address",
    "User wants to cancel an order",
    "User asks about a product",
)
PATIENCE_SECONDS = 3600


class Agent:
    def __init__(self, stack, seed):
        self._api = stack.api
        self._project = stack.create_project()
        self._numbers = count(seed)
        self.traces = 0

    def send(self, total):
        yesterday = datetime.now(UTC) - timedelta(days=1)
        for start in range(0, total, 1000):
            size = min(1000, total - start)
            moments = [yesterday + timedelta(milliseconds=next(self._numbers)) for _ in range(size)]
            traces = [make_trace(moment) | {"name": "bench"} for moment in moments]
            self._post("/traces/ingest-batch", {"project_id": self._project, "traces": traces})
        self.traces += total
        last = {"project_id": self._project, "otel_trace_id": traces[-1]["id"]}
        eventually(
            lambda: self._api.get("/traces/ingest-status", params=last).json()["status"] == "ready",
            PATIENCE_SECONDS,
        )

    def watch(self, name):
        """The path of a new monitor, once it is active."""
        monitors = f"/projects/{self._project}/monitors"
        path = f"{monitors}/{self._post(monitors, self._words(name))['id']}"
        eventually(lambda: self.get(path)["status"] == "active", PATIENCE_SECONDS)
        return path

    def wait_until_judged(self, path):
        eventually(lambda: self.get(f"{path}/summary")["traces_seen"] == self.traces, 600)

    def preview(self, name):
        return self._post(f"/projects/{self._project}/monitor-previews", self._words(name))

    def recalibrate(self, path, reviewed):
        answers = [
            {"trace_id": trace["trace_id"], "verdict": "include" if trace["fits"] else "exclude"}
            for trace in reviewed
        ]
        self._post(f"{path}/feedback", {"corrections": answers})
        run = self._post(f"{path}/recalibrate", {})
        eventually(lambda: self.get(f"{path}/runs/{run['id']}")["status"] == "succeeded")

    def get(self, path):
        return self._api.get(path).raise_for_status().json()

    def _post(self, path, body):
        return self._api.post(path, json=body).raise_for_status().json()

    def _words(self, name):
        return {"name": name, "agent_name": "bench", "kind": "signal"}


@contextmanager
def timed(stack, work):
    learning = stack.part("learning").pid
    started, cpu_before = time.perf_counter(), cpu_seconds(learning)
    yield
    report(work, time.perf_counter() - started, "s")
    report("  of which the learning service's CPU", cpu_seconds(learning) - cpu_before, "s")


def time_monitor_life(stack, agent):
    size = f"{agent.traces:,} traces"
    with timed(stack, f"Create to active, first monitor, {size}"):
        path = agent.watch(SIGNALS[0])
    with timed(stack, f"Create to active, second monitor, {size}"):
        agent.watch(SIGNALS[1])
    with timed(stack, f"Review queue of 50, {size}"):
        reviewed = agent.get(f"{path}/review")["traces"]
    with timed(stack, f"Answer them and run to succeeded, {size}"):
        agent.recalibrate(path, reviewed)


def judging_rate(stack, seed, monitors):
    """New traces judged for each CPU second of the learning service."""
    agent = Agent(stack, seed)
    agent.send(500)
    paths = [agent.watch(SIGNALS[number % len(SIGNALS)]) for number in range(monitors)]
    learning = stack.part("learning").pid
    before = cpu_seconds(learning)
    agent.send(3000)
    for path in paths:
        agent.wait_until_judged(path)
    return 3000 / (cpu_seconds(learning) - before)


def run(bench):
    with bench.running() as stack:
        first = Agent(stack, bench.seed)
        first.send(2000)
        with timed(stack, "Create to active, with the model never used before, 2,000 traces"):
            first.watch(SIGNALS[0])
        for size in (2, 2000, 200_000) if bench.large else (2, 2000):
            agent = Agent(stack, bench.seed)
            agent.send(size)
            with timed(stack, f"Preview, {size:,} traces"):
                agent.preview(SIGNALS[0])
            time_monitor_life(stack, agent)
        one, twenty = (judging_rate(stack, bench.seed, monitors) for monitors in (1, 20))
        report("Judging for one monitor", one, "traces/CPU s")
        report("Cost of 20 monitors against one", one / twenty, "x")


if __name__ == "__main__":
    main(run)
