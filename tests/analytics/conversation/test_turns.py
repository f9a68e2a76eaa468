"""Who said what, in which order, and what is only context."""

import json

import pytest

from tests.analytics.conversation.lines import (
    assistant,
    chat,
    lines,
    native,
    otlp,
    result,
    system,
    tool,
    user,
)
from tests.analytics.ingest.exports import NOON, span

REFUND = "I want my money back for the kettle."
ISSUED = "Your refund has been issued!"


def several_turns(resending):
    said = [user(REFUND), assistant(None, "refund"), result("refund", "declined")]
    said += [assistant(ISSUED), user("Yes"), assistant("Sure?"), user("Yes"), assistant("Goodbye!")]
    calls = [chat(said[:n] if resending else said[n - 1 : n], said[n]) for n in (1, 3, 5, 7)]
    return [calls[0], tool("refund", error="Card declined"), *calls[1:]]


@pytest.mark.parametrize(
    ("given", "resending"),
    [
        *[(given, True) for given in (None, REFUND, "Yes", f"{REFUND}\nYes\nYes")],
        *[(given, False) for given in (None, REFUND, f"{REFUND}\nYes\nYes")],
    ],
)
def test_every_turn_of_a_long_chat_is_there_once_and_in_order(given, resending):
    assert lines(native(given, *several_turns(resending), output="Goodbye!")) == [
        f"user: {REFUND}",
        'refund({"n":7}) failed: Card declined',
        f"agent: {ISSUED}",
        *("user: Yes", "agent: Sure?", "user: Yes", "agent: Goodbye!"),
    ]


def test_each_turn_has_its_span():
    spans = [chat([user("Hi")], assistant("Wait.", "find"), id="a"), tool("find", "ok", id="b")]
    turns = native("Hi", *spans, output="Done.").turns
    assert [turn.span_id for turn in turns] == ["a", "a", "b", ""]


def test_a_template_around_the_users_words_is_a_prompt_and_a_helpers_output_is_not_speech():
    spans = [
        chat([user(f"Rewrite as a search: {REFUND}")], "kettle refund policy"),
        chat([system("Classify."), user(REFUND)], "billing"),
        chat([system("Help."), user(REFUND)], "I am on it, one moment."),
        chat([user("Give this a title: I am on it, one moment.")], "Refund"),
    ]
    for answer in (None, "I am on it, one moment."):
        read = lines(native(REFUND, *spans, output=answer))
        spoken = [line for line in read if line.startswith(("user", "agent"))]
        assert spoken == [f"user: {REFUND}", "agent: I am on it, one moment."]
        assert {"internal: billing", "internal: Refund"} < set(read)


def test_thoughts_and_actions_written_as_text_are_not_speech():
    action = 'Thought: I should apologize and refund.\nAction: refund\nAction Input: {"n": 7}'
    past = [user(REFUND), assistant(action), user("Observation: done")]
    spans = [
        chat(past[:1], action),
        tool("refund", "done"),
        chat(past, "Thought: ok\nAnswer: Paid."),
    ]
    spoken = [line for line in lines(native(None, *spans)) if line.startswith(("user", "agent"))]
    assert spoken == [f"user: {REFUND}", "agent: Paid."]


def test_a_call_without_a_span_is_read_from_the_models_messages():
    asked = [user(REFUND), assistant(None, "find", "refund")]
    answered = [*asked, result("refund", "no"), result("find", "yes")]
    assert lines(native(None, chat(asked[:1], asked[1]), chat(answered, "Sorry."))) == [
        *(f"user: {REFUND}", 'find({"n":7}) ok: yes', 'refund({"n":7}) ok: no', "agent: Sorry."),
    ]


def test_with_a_trace_for_each_model_call_the_request_and_the_call_are_each_new_once():
    said = [user(REFUND), assistant(None, "refund"), result("refund", "done")]
    first, second = native(None, chat(said[:1], said[1])), native(None, chat(said, "Paid."))
    assert lines(first) == [f"user: {REFUND}", 'refund({"n":7}) pending:']
    assert lines(second) == [f"earlier user: {REFUND}", 'refund({"n":7}) ok: done', "agent: Paid."]
    assert (first.unfinished, second.unfinished) == (True, False)


def test_a_logged_chat_is_all_new_unless_the_trace_has_an_output_beside_it():
    log = [user("Hi"), assistant("Hello"), user(REFUND), assistant("Paid.")]
    assert lines(native(log)) == ["user: Hi", "agent: Hello", f"user: {REFUND}", "agent: Paid."]
    assert lines(native(log, output="Paid.")) == [
        *("earlier user: Hi", "earlier agent: Hello", f"user: {REFUND}", "agent: Paid."),
    ]


def test_a_model_call_inside_a_tool_talks_with_the_agent_and_not_the_user():
    inner = [
        chat([user(REFUND)], assistant(None, "pay"), parent_id="t"),
        tool("pay", error="No funds", parent_id="t"),
        chat([user(REFUND), assistant(None, "pay"), result("pay", "no")], "Sorry", parent_id="t"),
    ]
    assert lines(native("Hi", tool("ask_billing", "Sorry", id="t"), *inner, output="Bye")) == [
        *("user: Hi", 'ask_billing({"n":7}) ok: Sorry', f"delegation: {REFUND}"),
        *('ask_billing pay({"n":7}) failed: No funds', "ask_billing delegation: Sorry"),
        "agent: Bye",
    ]


def test_a_tool_inside_a_tool_is_the_agents_own_and_one_recorded_twice_is_one():
    spans = [tool("order", id="t"), tool("order", parent_id="t"), tool("pay", parent_id="t")]
    assert lines(native(None, *spans)) == ['order({"n":7}) ok:', 'pay({"n":7}) ok:']


def agent(name):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def calling(name):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}


def test_after_a_handoff_the_tools_are_the_other_agents():
    team = [span(2, 1, agent("a")), span(3, 2, calling("find"))]
    team += [span(4, 1, agent("b")), span(5, 4, calling("pay"))]
    assert lines(otlp(span(1), *team)) == ["find() ok:", "b pay() ok:"]


def test_a_crew_that_does_nothing_itself_answers_for_all_its_members():
    team = [span(2, 1, agent("a")), span(3, 2, calling("find"))]
    team += [span(4, 1, agent("b")), span(5, 4, calling("pay"))]
    read = otlp(span(1, None, agent("crew")), *team)
    assert (read.name, lines(read)) == ("crew", ["find() ok:", "pay() ok:"])
    assert [turn.agent_name for turn in read.turns] == ["a", "b"]


def test_guardrails_retrievers_and_embeddings_say_nothing():
    def kind(word, given, returned):
        return {"openinference.span.kind": word, "input.value": given, "output.value": returned}

    spans = [
        span(2, 1, kind("EMBEDDING", "a query about refunds", "[0.1]")),
        span(3, 1, kind("GUARDRAIL", "Hi", "safe")),
        span(4, 3, kind("LLM", "Is this abuse? Hi", "No, I am sorry to say.")),
        span(5, 1, kind("LLM", "Hi", "Hello")),
    ]
    assert lines(otlp(span(1), *spans)) == ["user: Hi", "agent: Hello"]


def test_the_system_prompt_may_be_an_attribute_of_its_own():
    prompt = json.dumps([{"type": "text", "content": "The store is ST-1."}])
    call = {"gen_ai.operation.name": "chat", "gen_ai.system_instructions": prompt}
    assert lines(otlp(span(1, None, call))) == ["system: The store is ST-1."]


def test_an_answer_that_was_written_but_not_recorded_is_an_empty_turn():
    assert lines(native("Hi", chat(None, usage={"output_tokens": 9}))) == ["user: Hi", "agent:"]
    assert lines(native("Hi", chat(None, usage={"output_tokens": 0}))) == ["user: Hi"]


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({"status": "ERROR"}, "failed:"),
        ({"output": {"content": [{"type": "text", "text": "No"}], "isError": True}}, "failed: No"),
        ({"output": {"content": [{"type": "text", "text": "Yes"}], "isError": False}}, "ok: Yes"),
        ({"error": "TOOL_ERROR", "output": "No such order"}, "failed: TOOL_ERROR\nNo such order"),
        ({"error": "langgraph.errors.GraphInterrupt: approve?"}, "pending:"),
        ({"error": "InterruptedError: signal"}, "failed: InterruptedError: signal"),
    ],
)
def test_how_a_call_went(fields, line):
    read = native(None, tool("pay") | fields)
    assert (lines(read), read.unfinished) == ([f'pay({{"n":7}}) {line}'], line == "pending:")


def test_a_run_is_unfinished_until_its_root_has_ended():
    assert otlp(span(2, 1)).unfinished
    assert otlp(span(1, end_time_unix_nano=0)).unfinished
    assert not otlp(span(1)).unfinished


def test_native_spans_go_by_their_starts_and_those_without_one_as_they_were_sent():
    spans = [tool("c", started_at=NOON + 9), tool("d"), tool("a", started_at=NOON + 1), tool("b")]
    assert [turn.call.tool for turn in native(None, *spans, started_at=NOON).turns] == list("abcd")


@pytest.mark.parametrize("template", ["{}", "Context: none. Question: {}"])
def test_a_session_may_have_a_run_for_each_turn(template):
    spans = []
    for number, (asked, answer) in enumerate(
        [("Hi", "Hello"), (REFUND, "No."), ("Why?", "Rules.")]
    ):
        run = {"id": f"r{number}", "name": "agent", "type": "agent", "input": asked}
        spans += [run, chat([user(template.format(asked))], answer, parent_id=run["id"])]
    assert [line for line in lines(native(None, *spans)) if not line.startswith("system")] == [
        *("user: Hi", "agent: Hello", f"user: {REFUND}", "agent: No."),
        *("user: Why?", "agent: Rules."),
    ]


@pytest.mark.parametrize("answering", ["final_answer", "final_output"])
def test_requests_for_tools_that_are_written_as_a_models_output_are_not_speech(answering):
    def step(number, kind, **attributes):
        named = {f"gen_ai.{key.replace('_', '.')}": value for key, value in attributes.items()}
        return span(number, 1, {"gen_ai.operation.name": kind, **named})

    def asking(name, **arguments):
        return json.dumps([{"tool.name": name, "tool.args": arguments}])

    conversation = otlp(
        span(1, None, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "shop"}),
        step(2, "call_llm", input_messages=json.dumps([user(REFUND)]), output=asking("pay", n=7)),
        step(3, "execute_tool", tool_name="pay", tool_args='{"n": 7}', output="paid"),
        step(4, "call_llm", output=asking(answering, answer=ISSUED)),
        step(5, "execute_tool", tool_name=answering, output='{"success": true}'),
    )
    assert lines(conversation) == [
        *(f"user: {REFUND}", 'pay({"n":7}) ok: paid', f"agent: {ISSUED}")
    ]


def test_the_summary_of_parallel_tool_calls_is_not_taken_for_a_chat():
    def call(number, name, given, returned):
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        attributes["gcp.vertex.agent.tool_call_args"] = given
        return span(number, 1, attributes | {"gcp.vertex.agent.tool_response": returned})

    merged = call(3, "(merged tools)", "N/A", '[{"name": "pay", "response": "paid"}]')
    conversation = otlp(span(1, None, {}), call(2, "pay", '{"n": 7}', "paid"), merged)
    assert lines(conversation) == ['pay({"n":7}) ok: paid']


def test_an_unnamed_agent_inside_a_tool_answers_for_its_own_tools():
    def step(number, parent, kind, name):
        return span(number, parent, {"openinference.span.kind": kind}, name=name)

    conversation = otlp(
        step(1, None, "AGENT", "ClaudeAgentSDK.query"),
        *(step(2, 1, "TOOL", "Task"), step(3, 2, "AGENT", "Agent"), step(4, 3, "TOOL", "Bash")),
        resource={"gen_ai.agent.name": "coder"},
    )
    assert conversation.name == "coder"
    calls = [(turn.call.tool, turn.other_agent) for turn in conversation.turns]
    assert calls == [("Task", False), ("Bash", True)]


@pytest.mark.parametrize("kind", ["RETRIEVER", "GUARDRAIL", "EMBEDDING"])
def test_text_that_only_a_step_aside_recorded_is_not_the_chat(kind):
    step = {"openinference.span.kind": kind, "input.value": "refunds", "output.value": "Within 30."}
    assert lines(otlp(span(1, None, {}), span(2, 1, step))) == []


def test_an_answer_of_json_inside_json_is_still_an_answer():
    answer = {"answer": json.dumps({"steps": [1, 2]})}
    assert lines(native("Plan it", output=answer))[-1] == f"agent: {json.dumps(answer)}"


def test_a_tool_that_ran_before_the_first_prompt_follows_the_question_in_it():
    spans = tool("search", "Within 30 days"), chat([user(REFUND)], assistant(ISSUED))
    assert lines(native(None, *spans)) == [
        *(f"user: {REFUND}", 'search({"n":7}) ok: Within 30 days', f"agent: {ISSUED}")
    ]
