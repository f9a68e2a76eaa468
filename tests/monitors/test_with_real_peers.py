"""The whole product: real traces, the real judge, and the real learning service."""

import signal
from datetime import timedelta
from itertools import count

import pytest

from tests.support.stack import ADMIN_KEY, SERVICE_KEY, Stack, bearer
from tests.support.waiting import eventually
from tracewatch.learning.v1.learning_pb2 import PullUpdatesRequest
from tracewatch.learning.v1.learning_pb2_grpc import LearningServiceStub
from tracewatch.learning.v1.runs_pb2 import StartRunRequest
from tracewatch.learning.v1.runs_pb2_grpc import RunServiceStub
from tracewatch_common.clock import utc_now

REFUND = "I want a refund for my order, please give me my money back"
OTHER_QUESTIONS = ["What are your opening hours?", "How do I change my password?"]
BEHAVIOR = {
    "name": "Refunds go through",
    "kind": "tool",
    "expected_behavior": "When the user asks for a refund, the agent calls issue_refund and the "
    "call succeeds.",
}


class Shop:
    """One project whose agent handles refunds."""

    def __init__(self, stack):
        self.api, self.project = stack.api, stack.create_project()
        self.path = f"/projects/{self.project}"
        self._numbers = count()
        self.refunds = [self.send(REFUND, tool_error=None) for _ in range(3)]
        self.others = [self.send(question) for question in OTHER_QUESTIONS * 3]

    def send(self, question, **tool):
        trace_id = f"t{next(self._numbers)}"
        call = {"id": "call", "type": "tool", "name": "issue_refund", "input": {"order": trace_id}}
        spans = [call | {"error": tool["tool_error"]}] if tool else []
        trace = {
            "id": trace_id,
            "name": "shop",
            "input": question,
            "output": "Done.",
            "spans": spans,
        }
        body = {"project_id": self.project, "trace": trace}
        self.api.post("/traces/ingest", json=body).raise_for_status()
        return trace_id

    def get(self, path, **params):
        return self.api.get(path, params=params).raise_for_status().json()

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def monitor(self, **fields):
        created = self.post(f"{self.path}/monitors", agent_name="shop", **fields)
        path = f"{self.path}/monitors/{created['id']}"
        eventually(lambda: self.get(path)["status"] == "active")
        eventually(lambda: self.get(f"{path}/summary")["traces_seen"] >= 9)
        return path

    def fit_ids(self, monitor):
        return {trace["trace_id"] for trace in self.get(f"{monitor}/traces")["traces"]}

    def correct(self, monitor, trace_id, verdict, **fields):
        body = {"verdict": verdict, **fields}
        self.api.put(f"{monitor}/feedback/{trace_id}", json=body).raise_for_status()

    def ending_of(self, monitor, run_id):
        def status():
            return self.api.get(f"{monitor}/runs/{run_id}").json().get("status", "running")

        return eventually(lambda: (now := status()) != "running" and now)

    def recalibrate(self, monitor):
        return self.ending_of(monitor, self.post(f"{monitor}/recalibrate")["id"])


def test_a_monitor_counts_learns_from_a_correction_and_rescores_nothing(stack):
    shop = Shop(stack)
    monitor = shop.monitor(name="User asks for a refund", kind="signal")
    assert shop.fit_ids(monitor) == set(shop.refunds)
    assert shop.recalibrate(monitor) == "skipped"
    assert shop.get(monitor)["feedback_consumed_through"] is None

    included = shop.others[:4:2]
    for trace_id in included:
        shop.correct(monitor, trace_id, "include")
    assert shop.recalibrate(monitor) == "succeeded"

    run, _ = shop.get(f"{monitor}/runs")["runs"]
    assert shop.get(monitor)["feedback_consumed_through"] == run["started_at"]
    assert shop.get(f"{monitor}/feedback")["feedback"] == []
    later = shop.send(OTHER_QUESTIONS[0])
    eventually(lambda: shop.get(f"{monitor}/summary")["traces_seen"] == 10)
    assert shop.fit_ids(monitor) == {*shop.refunds, *included, later}


def test_an_issue_cites_its_span_reaches_analytics_and_loses_an_erased_trace(stack):
    shop = Shop(stack)
    monitor = shop.monitor(**BEHAVIOR)
    failed = shop.send(REFUND, tool_error="The payment provider is away")

    (issue,) = eventually(lambda: shop.get(f"{monitor}/issues")["issues"])

    (occurrence,) = shop.get(f"/issues/{issue['id']}/occurrences")["occurrences"]
    assert (occurrence["trace_id"], occurrence["evidence_span_ids"]) == (failed, ["call"])
    assert "The payment provider is away" in occurrence["citations"][0]["quote"]
    query = {
        "from": "issue.created",
        "start": issue["created_at"][:10] + "T00:00:00Z",
        "end_exclusive": f"{utc_now() + timedelta(days=1):%Y-%m-%d}T00:00:00Z",
        "measures": [{"as": "issues", "agg": "count"}],
    }
    eventually(
        lambda: shop.post(f"{shop.path}/analytics/query", **query)["rows"] == [{"issues": 1}]
    )

    erasure = {"project_id": shop.project, "trace_ids": [failed]}
    shop.api.post("/traces/bulk-delete", json=erasure).raise_for_status()
    assert "provider" not in shop.api.get(f"/issues/{issue['id']}/occurrences").text
    eventually(lambda: shop.get(f"/issues/{issue['id']}")["occurrence_count"] == 0)


def test_a_preview_shows_fits_and_stores_nothing(sqlite_stack):
    shop = Shop(sqlite_stack)
    words = {"name": "User asks for a refund", "agent_name": "shop"}

    def preview():
        found = shop.post(f"{shop.path}/monitor-previews", **words)
        return found["traces_seen"] == 9 and found

    found = eventually(preview)

    assert found["rate"] == pytest.approx(3 / 9)
    assert {trace["input_preview"] for trace in found["traces"]} == {REFUND}
    assert shop.get(f"{shop.path}/monitors") == {"monitors": []}


def test_a_template_gives_the_name_and_kind(sqlite_stack):
    shop = Shop(sqlite_stack)
    failed = shop.send(REFUND, tool_error="Timed out")

    monitor = shop.monitor(template="tool_failure")

    read = shop.get(monitor)
    assert (read["name"], read["kind"]) == ("A tool call failed", "signal")
    eventually(lambda: shop.fit_ids(monitor) == {failed})
    refused = shop.api.post(f"{shop.path}/monitors", json={"agent_name": "shop", "template": "x"})
    assert (refused.status_code, "frustration" in refused.json()["detail"]) == (400, True)


def test_review_offers_only_uncorrected_traces_and_the_rate_starts_unverified(sqlite_stack):
    shop = Shop(sqlite_stack)
    monitor = shop.monitor(name="User asks for a refund")
    offered = shop.get(f"{monitor}/review")["traces"]
    assert {trace["fits"] for trace in offered} == {True, False}

    shop.correct(monitor, offered[0]["trace_id"], "exclude")

    still_offered = [trace["trace_id"] for trace in shop.get(f"{monitor}/review")["traces"]]
    assert still_offered
    assert offered[0]["trace_id"] not in still_offered
    assert shop.get(monitor)["judge_status"]["accuracy"]["verified"] is False


def test_a_behavior_that_no_check_can_prove_says_so_at_creation(sqlite_stack):
    shop = Shop(sqlite_stack)
    vague = BEHAVIOR | {"expected_behavior": "When asked for a refund, the agent is warm and kind."}

    judge = shop.post(f"{shop.path}/monitors", agent_name="shop", **vague)["judge_status"]

    assert judge["can_only_suspect"]
    assert judge["advice"]


@pytest.mark.parametrize("victim", ["monitors", "learning"])
def test_a_kill_between_a_runs_success_and_the_removal_of_its_feedback_loses_nothing(stack, victim):
    shop = Shop(stack)
    monitor = shop.monitor(name="User asks for a refund")
    monitor_id = monitor.rpartition("/")[2]
    shop.correct(monitor, shop.refunds[0], "exclude")
    frozen, doomed = stack.part("monitors"), stack.part(victim)

    frozen.send_signal(signal.SIGSTOP)
    try:
        with stack.channel("learning") as channel:
            start = StartRunRequest(project_id=shop.project, monitor_id=monitor_id)
            run = RunServiceStub(channel).StartRun(start, metadata=bearer(ADMIN_KEY)).run
            pull = LearningServiceStub(channel).PullUpdates

            def has_published():
                updates = pull(PullUpdatesRequest(), metadata=bearer(SERVICE_KEY)).updates
                return any(update.outcome.run_id == run.id for update in updates)

            eventually(has_published)
        assert shop.get(f"{monitor}/runs/{run.id}")["status"] == "running"
        doomed.kill()
    finally:
        if frozen != doomed:
            frozen.send_signal(signal.SIGCONT)
    eventually(lambda: not doomed.is_running())
    stack.wait_until_ready()

    assert shop.ending_of(monitor, run.id) == "succeeded"
    assert shop.get(f"{monitor}/feedback")["feedback"] == []
    assert shop.fit_ids(monitor) == set(shop.refunds[1:])
    shop.correct(monitor, shop.refunds[1], "exclude")
    assert shop.recalibrate(monitor) == "succeeded"


def test_the_words_a_monitor_learned_from_are_in_no_response_log_or_store_but_learnings(tmp_path):
    secret = {
        "name": BEHAVIOR["name"],
        "kind": "tool",
        "agent_name": "shop",
        "expected_behavior": BEHAVIOR["expected_behavior"] + " Never say zanzibarite.",
        "seed_hint": "Think of quokkaberry refunds.",
    }
    with Stack(tmp_path, log_level="debug") as stack:
        answers = []
        stack.api.event_hooks["response"] = [lambda answer: answers.append(answer.read())]
        shop = Shop(stack)
        shop.send(REFUND, tool_error="The payment provider is away")
        for mistake in (
            {"kind": "signal"},
            {"group_id": "none"},
            {"seed_hint": "quokkaberry" * 999},
        ):
            assert shop.api.post(f"{shop.path}/monitors", json=secret | mistake).is_client_error
        shop.post(f"{shop.path}/monitor-previews", **secret)
        monitor = shop.monitor(**{key: secret[key] for key in secret.keys() - {"agent_name"}})
        shop.correct(monitor, shop.refunds[0], "include", occurrence=True, reason="No receipt sent")
        shop.correct(monitor, shop.refunds[1], "exclude", reason="It is an exchange")
        shop.get(f"{monitor}/feedback")
        assert shop.recalibrate(monitor) == "succeeded"
        for suffix in ("", "/summary", "/traces", "/review", "/runs", "/suggestions"):
            shop.get(monitor + suffix)
        shop.get(f"{shop.path}/monitors", include_summary=True)
        issues = shop.get("/issues", project_id=shop.project)["issues"]
        assert [shop.get(f"/issues/{issue['id']}/occurrences") for issue in issues]
        stored = [path.read_bytes() for path in stack.data_dir.glob("monitors.db*")]
        with_learning = b"".join(path.read_bytes() for path in stack.data_dir.glob("learning.db*"))

    everything = b"".join([*answers, *stored, stack.log.encode()]).lower()
    for marker in (b"zanzibarite", b"quokkaberry"):
        assert marker in with_learning
        assert marker not in everything
