"""The real gateway and monitors service, in processes of their own, beside scripted peers."""

import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx

from tests.monitors.scripted import Analytics, Learning, Trace
from tests.support.ports import free_ports
from tests.support.stack import TRACEWATCH, Stack, environment
from tests.support.waiting import eventually
from tracewatch.analytics.v1.events_pb2 import EventKind
from tracewatch_common.clock import utc_now
from tracewatch_common.protos import enum_words

AGENT = "support"
# A Tuesday. Traces start then unless a test says otherwise.
NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
MARCH = {"start": "2026-03-01", "end": "2026-04-01"}
COUNTS = ("traces_seen", "fit_count", "occurrence_count")


class Rig(Stack):
    def start(self):
        with ExitStack() as cleanup:
            self.analytics = cleanup.enter_context(Analytics().serving(self.grpc_port + 1))
            learning = Learning(self.analytics)
            self.learning = cleanup.enter_context(learning.serving(self.grpc_port + 2))
            cleanup.enter_context(self._serving("gateway"))
            self._monitors = cleanup.enter_context(ExitStack())
            self.start_monitors()
            self._cleanup = cleanup.pop_all()

    def stop(self):
        self._cleanup.close()

    def kill(self):
        """`kill -9` of the monitors service."""
        self._monitors.close()

    def start_monitors(self):
        self._metrics_port = free_ports(1)
        self._monitors.enter_context(self._serving("monitors", metrics_port=self._metrics_port))

        def answers():
            with suppress(httpx.TransportError):
                return self.api.get("/projects").is_success

        eventually(answers)

    def gauge(self, name):
        scraped = httpx.get(f"http://127.0.0.1:{self._metrics_port}/metrics", trust_env=False)
        return float(re.search(rf"^tracewatch_{name} (.+)$", scraped.text, re.MULTILINE)[1])

    def replica(self):
        return self._serving(
            "monitors",
            grpc_port=free_ports(3),
            analytics_address=self.address("analytics"),
            learning_address=self.address("learning"),
        )

    @contextmanager
    def _serving(self, part, **settings):
        command, variables = [*TRACEWATCH, "serve", part], environment(**self.settings | settings)
        with (
            self._log.open("a") as log,
            subprocess.Popen(command, env=variables, stdout=log, stderr=log) as process,
        ):
            try:
                yield
            finally:
                process.kill()


class Scene:
    """One project on a rig."""

    def __init__(self, rig):
        self.rig, self.api = rig, rig.api
        self.analytics, self.learning = rig.analytics, rig.learning
        self.project = rig.create_project()
        self.path = f"/projects/{self.project}"
        self.traces = self.analytics.traces[self.project]
        self._numbers = count(1)

    def acknowledge(self, verdict="miss", **fields):
        """A trace that can be looked up, but is not in the feed yet."""
        usual = {"agent": AGENT, "started_at": NOON, "expires_at": utc_now() + timedelta(days=14)}
        trace = Trace(f"t{next(self._numbers)}", verdict=verdict, **usual | fields)
        with self.analytics.changed:
            self.traces[trace.id] = trace
        return trace.id

    def ingest(self, *verdicts, **fields):
        ids = [self.acknowledge(verdict, **fields) for verdict in verdicts]
        self.announce(*ids)
        return ids

    def announce(self, *trace_ids, **changes):
        """Puts traces in the feed, for the first time or again."""
        changed = [replace(self.traces[trace_id], **changes) for trace_id in trace_ids]
        self.analytics.publish(self.project, changed)

    def post_monitor(self, **fields):
        body = {"name": "Refunds", "agent_name": AGENT, **fields}
        return self.api.post(f"{self.path}/monitors", json=body)

    def signal(self, **fields):
        return Monitor(self, self.post_monitor(kind="signal", **fields).raise_for_status().json())

    def behavior(self, **fields):
        created = self.post_monitor(kind="tool", expected_behavior="It looks first.", **fields)
        return Monitor(self, created.raise_for_status().json())

    def board(self):
        return self.api.get(f"{self.path}/monitor-board")

    def put_board(self, if_match=None, **board):
        headers = {"If-Match": if_match} if if_match else {}
        return self.api.put(f"{self.path}/monitor-board", json=board, headers=headers)

    def issue_events(self):
        """What analytics would count: each id once, in the order of arrival."""
        words = enum_words(EventKind.DESCRIPTOR)
        events = {
            e.id: words[e.kind] for e in self.analytics.events if e.project_id == self.project
        }
        return [word for word in events.values() if word.startswith("issue.")]


class Monitor:
    def __init__(self, scene, created):
        self.scene, self.api, self.created = scene, scene.api, created
        self.id = created["id"]
        self.path = f"{scene.path}/monitors/{self.id}"

    def get(self, suffix="", **params):
        return self.api.get(self.path + suffix, params=params).raise_for_status().json()

    def settled(self):
        """Waits until everything that the peers have announced is in the reads."""
        analytics, mine = self.scene.analytics, self.scene.learning.monitors[self.id]
        with analytics.changed:
            assert analytics.changed.wait_for(
                lambda: (analytics.head_heard, mine.confirmed) == (analytics.head, mine.sequence),
                60,
            )

        def is_idle():
            monitor = self.get()
            return monitor["status"] == "active" and monitor["lag"]["traces"] == 0

        eventually(is_idle)
        return self

    def summary(self, **params):
        return self.get("/summary", **MARCH | params)

    def counts(self, **params):
        summary = self.summary(**params)
        return tuple(summary[name] for name in COUNTS)

    def fits(self, **params):
        return self.get("/traces", **MARCH | params)["traces"]

    def fit_ids(self, **params):
        return [trace["trace_id"] for trace in self.fits(**params)]

    def feedback(self):
        return {each["trace_id"]: each["verdict"] for each in self.get("/feedback")["feedback"]}

    def issues(self, **params):
        return {issue["name"]: issue for issue in self.get("/issues", **params)["issues"]}

    def correct(self, trace_id, verdict, **fields):
        body = {"verdict": verdict, **fields}
        return self.api.put(f"{self.path}/feedback/{trace_id}", json=body)

    def undo(self, trace_id):
        return self.api.delete(f"{self.path}/feedback/{trace_id}")

    def recalibrate(self):
        return self.api.post(f"{self.path}/recalibrate")

    def run(self, **phrasings):
        """A whole run that succeeds."""
        run = self.recalibrate().raise_for_status().json()
        self.scene.learning.end_run(self.id, succeeded=True, **phrasings)
        self.settled()
        return run


def refusal(response):
    return response.status_code, response.json()["detail"]
