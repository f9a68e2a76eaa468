"""Runs as a user meets them: through REST or a generated client, with real processes."""

import asyncio
import subprocess
from contextlib import contextmanager

import grpc
import pytest
from sqlalchemy import select

from tests.learning.service.chats import AGENT, PARCELS, PRODUCTS, REFUNDS, chats, ids
from tests.support.ports import free_ports
from tests.support.stack import ADMIN_KEY, TRACEWATCH, bearer, environment
from tests.support.waiting import eventually, eventually_async
from tracewatch.learning.v1.runs_pb2 import StartRunRequest
from tracewatch.learning.v1.runs_pb2_grpc import RunServiceStub
from tracewatch_common.settings import SERVICES, Settings
from tracewatch_learning.tables import open_learning_database, runs

on_postgres = pytest.mark.parametrize("backend", ["postgres"])


class RefundMonitor:
    def __init__(self, api, project):
        self._api, self._project, self._sent = api, project, 0
        body = {"name": "User asks for a refund", "agent_name": AGENT, "kind": "signal"}
        created = api.post(f"/projects/{project}/monitors", json=body).raise_for_status()
        self.id = created.json()["id"]
        self.path = f"/projects/{project}/monitors/{self.id}"
        self.parcels = chats(PARCELS, 9)
        self.send(chats(REFUNDS + PRODUCTS, 18) + self.parcels)

    def get(self, path=""):
        return self._api.get(self.path + path).raise_for_status().json()

    def send(self, traces):
        body = {"project_id": self._project, "traces": traces}
        self._api.post("/traces/ingest-batch", json=body).raise_for_status()
        self._sent += len(traces)
        eventually(lambda: self.get("/summary")["traces_seen"] == self._sent)
        return ids(traces)

    def include(self, traces):
        body = {"corrections": [{"trace_id": id_, "verdict": "include"} for id_ in ids(traces)]}
        self._api.post(f"{self.path}/feedback", json=body).raise_for_status()

    def recalibrate(self):
        started = self._api.post(f"{self.path}/recalibrate")
        assert started.status_code == 202, started.text
        return started.json()["id"]

    def ended(self, run_id):
        def read():
            answer = self._api.get(f"{self.path}/runs/{run_id}")
            return answer.is_success and answer.json()["status"] != "running" and answer.json()

        return eventually(read)

    def fitting(self):
        return {trace["trace_id"] for trace in self.get("/traces")["traces"]}


@pytest.fixture
def monitor(api, project):
    return RefundMonitor(api, project)


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@contextmanager
def second_learning_process(stack):
    port = free_ports(len(SERVICES))
    settings = stack.settings | {"grpc_port": port, "analytics_address": stack.address("analytics")}
    command = [*TRACEWATCH, "serve", "learning"]
    with subprocess.Popen(command, env=environment(**settings)) as process:
        try:
            address = f"127.0.0.1:{port + SERVICES.index('learning')}"
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                grpc.channel_ready_future(channel).result(60)
                yield channel
        finally:
            process.terminate()


def test_a_run_changes_later_judgments_and_no_earlier_one(monitor):
    monitor.include(monitor.parcels[:6])
    before = monitor.fitting()
    assert before.isdisjoint(ids(monitor.parcels[6:]))

    run = monitor.ended(monitor.recalibrate())
    assert (run["status"], run["trigger"], run["feedback_used"]) == ("succeeded", "manual", 6)
    assert monitor.get("/feedback")["feedback"] == []
    assert monitor.get()["feedback_consumed_through"] == run["started_at"]

    parcels = monitor.send(chats(PARCELS, 3))
    monitor.send(chats(PRODUCTS, 3))
    assert monitor.fitting() == before | set(parcels)
    assert monitor.ended(monitor.recalibrate())["status"] == "skipped"
    assert monitor.get()["feedback_consumed_through"] == run["started_at"]


@on_postgres
def test_fifty_calls_to_two_processes_start_one_run(stack, project, monitor):
    monitor.include(monitor.parcels)
    request = StartRunRequest(project_id=project, monitor_id=monitor.id)
    with second_learning_process(stack) as second, stack.channel("learning") as first:
        stubs = [RunServiceStub(first), RunServiceStub(second)] * 25
        # So that the run cannot end before the last call has arrived.
        with suspended(stack.part("monitors")):
            calls = [stub.StartRun.future(request, metadata=bearer(ADMIN_KEY)) for stub in stubs]
            codes = [call.code().name for call in calls]
        assert sorted(codes) == ["ABORTED"] * 49 + ["OK"]
        (run,) = monitor.get("/runs")["runs"]
        assert monitor.ended(run["id"])["feedback_used"] == 9


async def until_taken_up(stack, run_id):
    settings = Settings(database_url=stack.settings["database_url"])
    async with open_learning_database(settings) as database:

        async def lease():
            async with database.read() as connection:
                return await connection.scalar(select(runs.c.lease).where(runs.c.id == run_id))

        await eventually_async(lease)


@on_postgres
def test_killing_learning_mid_run_loses_no_correction_and_leaves_no_lock(stack, api, monitor):
    monitor.include(monitor.parcels)
    monitor.ended(monitor.recalibrate())
    consumed_through = monitor.get()["feedback_consumed_through"]
    monitor.include(monitor.parcels)
    with suspended(stack.part("analytics")):
        run_id = monitor.recalibrate()
        asyncio.run(until_taken_up(stack, run_id))
        assert api.post(f"{monitor.path}/recalibrate").status_code == 409
        stack.part("learning").kill()

    assert monitor.ended(run_id)["status"] == "failed"
    assert len(monitor.get("/feedback")["feedback"]) == 9
    assert monitor.get()["feedback_consumed_through"] == consumed_through
    assert monitor.ended(monitor.recalibrate())["feedback_used"] == 9


@pytest.mark.parametrize("backend", ["sqlite"])
def test_runs_need_the_right_key_and_project(stack, api, project, monitor):
    request = StartRunRequest(project_id=project, monitor_id=monitor.id)
    with stack.channel("learning") as channel:
        call = RunServiceStub(channel).StartRun.future(
            request, metadata=bearer(stack.create_key("read"))
        )
        assert call.code() == grpc.StatusCode.PERMISSION_DENIED
    elsewhere = monitor.path.replace(project, stack.create_project())
    assert api.get(f"{elsewhere}/runs").status_code == 404


def test_the_templates_are_listed(sqlite_stack):
    templates = sqlite_stack.api.get("/monitor-templates").json()["templates"]
    assert {"refusal", "frustration", "tool_loop"} <= {template["key"] for template in templates}
    assert {template["kind"] for template in templates} <= {"signal", "tool"}
