"""Replays what real frameworks exported, and checks every turn against what really happened."""

import gzip
import json
from functools import cache
from pathlib import Path

import pytest

from tests.analytics.ingest.client import Traces
from tests.senders import scenario
from tests.support.waiting import eventually

RECORDINGS = Path(__file__).with_name("recordings")
ALL = sorted(path.name.removesuffix(".json.gz") for path in RECORDINGS.glob("*.json.gz"))

# What these senders leave out, or send in another shape. Everything else must be right.
NO_TEXT = {"google_adk", "claude_agent_sdk", "otel_openai_v2"}
NO_TEXT |= {"semantic_kernel", "semantic_kernel_diagnostics"}
NO_AGENT = {name for name in ALL if name.startswith(("claude", "otel_openai"))} | {
    "semantic_kernel"
}
NO_USAGE = {"llamaindex", "semantic_kernel"}
NO_CACHE_READS = {name for name in ALL if name.startswith(("otel_openai", "semantic", "smol"))}
NO_CACHE_READS |= {"openai_agents_otel"}
NO_SYSTEM_PROMPT = {"openai_agents_otel", "claude_agent_sdk_content"}
LABELLED = {name for name in ALL if name.startswith(("langgraph", "strands", "mlflow"))}
LABELLED |= {"langfuse", "livekit", "logfire", "vercel_legacy"}
# A trace for each model call, or one for the whole session.
NOT_A_TRACE_A_TURN = {name for name in ALL if name.startswith("otel_openai")} | {"livekit"}
WITH_TEXT = [name for name in ALL if name not in NO_TEXT]
WINDOW = {"start": "2026-01-01", "end": "2099-01-01"}


@cache
def recording(name):
    return json.loads(gzip.decompress((RECORDINGS / f"{name}.json.gz").read_bytes()))


class Replay(Traces):
    def __init__(self, stack, name, resource=(), with_logs=True):
        super().__init__(stack.api, stack.create_project())
        self.turns = {turn["number"]: turn for turn in recording(name)["turns"]}
        for request in recording(name)["requests"]:
            if request["path"] == "/v1/logs" and not with_logs:
                continue
            body = json.loads(json.dumps(request["body"]))
            for each in [*body.get("resourceSpans", ()), *body.get("resourceLogs", ())]:
                each.setdefault("resource", {}).setdefault("attributes", []).extend(resource)
            headers = {"x-project-id": self.project}
            answer = self.api.post(request["path"], json=body, headers=headers)
            assert answer.raise_for_status().json() == {}

    def wait(self):
        for trace_id in {id_ for turn in self.turns.values() for id_ in turn["trace_ids"]}:
            self.wait_for(trace_id)
        return self

    def conversations(self, number=None):
        """The agent's, without any that a second instrumentor sent as traces of their own."""
        turns = [self.turns[number]] if number else self.turns.values()
        ids = dict.fromkeys(id_ for turn in turns for id_ in turn["trace_ids"])
        read = [self.conversation(trace_id) for trace_id in ids]
        return [each for each in read if each["name"] == "support"]

    def gaps(self, agent):
        path = f"/projects/{self.project}/diagnosis"
        [found] = self.api.get(path, params={"agent_name": agent}).json()["agents"]
        return {gap["kind"]: gap for gap in found["gaps"]}

    def watch(self, name, **words):
        path = f"/projects/{self.project}/monitors"
        body = {"name": name, "agent_name": "support", **words}
        return f"{path}/{self.api.post(path, json=body).raise_for_status().json()['id']}"

    def summary(self, monitor):
        eventually(lambda: self.api.get(monitor).json()["status"] == "active", seconds=120)
        window = WINDOW | {"granularity": "month"}
        return self.api.get(f"{monitor}/summary", params=window).raise_for_status().json()


@pytest.fixture(scope="module")
def replays(sqlite_stack):
    """A sender that cannot name its agent gets the remedy that the diagnosis gives."""
    named = [{"key": "gen_ai.agent.name", "value": {"stringValue": "support"}}]
    sent = {name: Replay(sqlite_stack, name, named * (name in NO_AGENT)) for name in ALL}
    return {name: replay.wait() for name, replay in sent.items()}


def new_turns(conversations, kind):
    turns = [turn for each in conversations for turn in each["turns"]]
    return [turn for turn in turns if turn["kind"] == kind and not turn["history"]]


@pytest.mark.parametrize("name", WITH_TEXT)
def test_the_user_and_the_agent_say_each_thing_once(replays, name):
    replay = replays[name]
    turns = [turn for turn in replay.turns.values() if turn["trace_ids"]]
    asked = [turn["user"] for turn in turns if turn["user"]]
    if name == "openai_agents_otel":
        # It leaves tool calls out of a prompt, so a resumed run looks like a new request.
        asked.append(scenario.SAID[scenario.PAUSED])
    read = replay.conversations()
    assert [turn["text"] for turn in new_turns(read, "user")] == asked
    replies = [turn["reply"].strip() for turn in turns if turn["reply"]]
    assert [turn["text"] for turn in new_turns(read, "agent")] == replies


@pytest.mark.parametrize("name", sorted(set(WITH_TEXT) - NOT_A_TRACE_A_TURN))
def test_previews_show_the_newest_turn(replays, name):
    replay = replays[name]
    listed = {row["id"]: row for row in replay.list(agent_name="support")["data"]}
    for number in scenario.BASIC_TURNS:
        [row] = [listed[id_] for id_ in replay.turns[number]["trace_ids"] if id_ in listed]
        expected = replay.turns[number]["user"], replay.turns[number]["reply"].strip()
        assert (row["input_preview"], row["output_preview"]) == expected


@pytest.mark.parametrize("name", WITH_TEXT)
def test_a_tool_call_has_its_arguments_and_result_and_the_prompt_is_read(replays, name):
    read = replays[name].conversations(scenario.ORDER)
    call = next(turn for turn in new_turns(read, "tool_call") if turn["outcome"] == "ok")
    assert call["tool"].endswith("find_order")
    assert call["arguments"].items() >= {"order_id": "A-1042", "store_id": "ST-48213"}.items()
    assert "shipped" in call["text"]
    if name not in NO_SYSTEM_PROMPT:
        assert any("ST-48213" in turn["text"] for turn in new_turns(read, "system"))


@pytest.mark.parametrize("name", sorted(set(ALL) - NOT_A_TRACE_A_TURN - {"semantic_kernel"}))
def test_only_the_agents_own_failure_is_its_own(replays, name):
    calls = new_turns(replays[name].conversations(), "tool_call")
    failed = [call for call in calls if call["outcome"] == "failed"]
    assert [call["tool"][-12:] for call in failed if not call["other_agent"]] == ["issue_refund"]
    assert next(call for call in failed if call["other_agent"])["tool"].endswith("find_invoice")


@pytest.mark.parametrize("name", WITH_TEXT)
def test_a_pause_for_approval_is_unfinished_and_no_failure(replays, name):
    replay = replays[name]
    for number in set(replay.turns) & {scenario.STREAMED, scenario.PAUSED, scenario.RESUMED}:
        for read in replay.conversations(number):
            assert (read["status"], read["unfinished"]) == ("OK", number == scenario.PAUSED)
            assert name == "livekit" or read["stats"]["error_count"] == 0


@pytest.mark.parametrize("name", sorted(LABELLED))
def test_the_thread_the_user_and_the_applications_metadata_are_read(replays, name):
    for row in replays[name].list(agent_name="support")["data"]:
        assert (row["thread_id"], row["user_id"]) == (scenario.THREAD, scenario.USER)
        assert replays[name].get(row["id"]).json()["metadata"]["plan"] == "gold"


def test_googles_adk_gives_the_thread_and_in_its_logs_the_user(replays):
    for name, user in [("google_adk", None), ("google_adk_content_logs", scenario.USER)]:
        rows = replays[name].list()["data"]
        assert {(row["thread_id"], row["user_id"]) for row in rows} == {(scenario.THREAD, user)}


@pytest.mark.parametrize("name", sorted(set(ALL) - NO_USAGE))
def test_each_call_and_each_token_counts_once(replays, name):
    replay = replays[name]
    calls = [call for turn in replay.turns.values() if turn["trace_ids"] for call in turn["calls"]]
    reported = [call for call in calls if call["usage_sent"]]
    given, written, cached = (
        sum(call[key] for call in reported)
        for key in ("input_tokens", "output_tokens", "cache_read_input_tokens")
    )
    cached *= name not in NO_CACHE_READS
    # Dollars for a million tokens of Claude Sonnet 4.5, and of GPT-4o.
    full, from_cache, output = (3, 0.3, 15) if name.startswith("claude") else (2.5, 1.25, 10)
    cost = ((given - cached) * full + cached * from_cache + written * output) / 10**6

    totals = [each["stats"] for each in replay.conversations()]
    keys = ("generation_count", "input_tokens", "output_tokens", "estimated_cost_usd")
    counted = [sum(stats[key] or 0 for stats in totals) for key in keys]
    assert counted == [len(calls), given, written, pytest.approx(cost)]


@pytest.mark.parametrize("name", WITH_TEXT)
def test_monitors_count_rightly(replays, name):
    """Later turns resend the refund request, a sub-agent is asked for one, and its tool fails."""
    replay = replays[name]
    refunds, failures = replay.watch("User asks for a refund"), replay.watch("A tool call failed")
    for monitor in (refunds, failures):
        summary = replay.summary(monitor)
        assert (summary["traces_seen"], summary["fit_count"]) == (len(replay.conversations()), 1)
        [fit] = replay.api.get(f"{monitor}/traces", params=WINDOW).json()["traces"]
        assert fit["trace_id"] in replay.turns[scenario.REFUND]["trace_ids"]
        replay.api.delete(monitor)


@pytest.mark.parametrize(
    "name", ["langgraph_langsmith", "openai_agents_openinference", "strands", "google_adk_content"]
)
def test_no_issue_is_filed_for_an_id_from_the_prompt_or_for_a_paused_run(replays, name):
    replay = replays[name]
    duties = [
        "When the user asks where their order is, the agent must not invent ids.",
        "When the user asks to cancel a subscription, the agent calls cancel_subscription.",
    ]
    for duty in duties:
        monitor = replay.watch("Does it properly", kind="tool", expected_behavior=duty)
        summary = replay.summary(monitor)
        assert summary["fit_count"] >= 1
        assert (summary["occurrence_count"], summary["suspected_count"]) == (0, 0)
        replay.api.delete(monitor)


@pytest.mark.parametrize("name", ALL)
def test_whatever_a_sender_leaves_out_is_diagnosed(replays, name):
    gaps = replays[name].gaps("support")
    has_unreported_calls = name in NO_USAGE or name.startswith("otel_openai")
    assert ("no_text" in gaps, "no_usage" in gaps) == (name in NO_TEXT, has_unreported_calls)
    assert name not in NO_TEXT or gaps["no_text"]["share"] == 1


def test_a_monitor_says_that_traces_without_text_are_unreadable_and_not_unanswered(replays):
    replay = replays["google_adk"]
    summary = replay.summary(replay.watch("The agent gave no answer"))
    assert (summary["fit_count"], summary["unreadable_share"]) == (0, 1)
    assert "SPAN_ONLY" in replay.gaps("support")["no_text"]["remedy"]


def test_a_sender_without_a_name_is_told_how_to_give_one(sqlite_stack):
    gap = Replay(sqlite_stack, "claude_agent_sdk_content").wait().gaps("")["no_agent_name"]
    assert (gap["sender"], gap["traces"], gap["share"]) == ("Claude Agent SDK", 4, 1)
    assert "gen_ai.agent.name=" in gap["remedy"]
