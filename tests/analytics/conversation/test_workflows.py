"""Runs in which several model calls do different jobs, or a tool gives the answer."""

import json

import pytest

from tests.analytics.conversation.lines import (
    KINDS,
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
from tests.analytics.ingest.exports import span

ASKED = "This is ridiculous, where is my order?"
SHIPPED = "It has shipped, and arrives on Friday."
FAILED = {"code": 2, "message": "declined"}


def spoken(conversation):
    return [line for line in lines(conversation) if line.startswith(("user", "agent"))]


def model_call(number, parent, given, returned, **more):
    texts = {"gen_ai.input.messages": json.dumps(given), "gen_ai.output.messages": returned}
    return span(number, parent, {"gen_ai.operation.name": "chat"} | texts | more)


def run(number, parent, name):
    return span(number, parent, {"openinference.span.kind": "AGENT"}, name=name)


def tool_call(number, parent, name, returned):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(number, parent, attributes | {"gen_ai.tool.call.result": returned})


@pytest.mark.parametrize("given", [None, ASKED])
@pytest.mark.parametrize("prompts", [[], [system("Help")]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_route_before_the_answer_or_a_title_after_it_is_not_speech(given, prompts, order):
    calls = [
        chat([system("Give a label"), user(ASKED)], "Order status"),
        chat([*prompts, user(ASKED)], SHIPPED),
    ]
    assert spoken(native(given, *calls[::order])) == [f"user: {ASKED}", f"agent: {SHIPPED}"]


def test_a_question_that_two_model_calls_are_given_is_asked_once():
    calls = [chat([user(ASKED)], "Let me see."), chat([user(ASKED)], SHIPPED)]
    assert spoken(native(None, *calls)).count(f"user: {ASKED}") == 1


def test_the_last_agent_of_a_pipeline_gives_the_answer_however_short():
    notes = "The parcel left the depot on Monday, reached the hub on Tuesday, and is on a lorry."
    conversation = otlp(
        *(span(1, None, {}), run(2, 1, "researcher"), run(4, 1, "writer")),
        model_call(3, 2, [system("Research"), user(ASKED)], notes),
        model_call(5, 4, [system("Write"), user(notes)], "Friday."),
    )
    said = [turn.text for turn in conversation.turns if KINDS[turn.kind] in ("user", "agent")]
    assert said == [ASKED, "Friday."]


def test_a_shorter_second_draft_is_the_answer():
    first = [system("Write"), user(ASKED)]
    verdict = "Too long: cut it down to one word."
    calls = [chat(first, SHIPPED), chat([system("Judge"), user(SHIPPED)], verdict)]
    calls.append(chat([*first, assistant(SHIPPED), user(f"Feedback: {verdict}")], "Friday."))
    said = spoken(native(None, *calls))
    assert (said[0], said[-1]) == (f"user: {ASKED}", "agent: Friday.")
    assert not any(verdict in line for line in said)


def test_a_summary_that_middleware_writes_does_not_make_history_evidence():
    hook = {"metadata": json.dumps({"langgraph_node": "SummarizationMiddleware.before_model"})}
    conversation = otlp(
        span(1, None, {"input.value": "Thanks a lot"}),
        model_call(2, 1, [user(f"Summarise: {ASKED}")], "The customer is furious.", **hook),
        model_call(3, 1, [user("Summary: The customer is furious."), user("Thanks a lot")], "Bye."),
    )
    assert spoken(conversation) == ["user: Thanks a lot", "agent: Bye."]


def test_an_answer_in_the_arguments_of_an_output_tool_ends_the_run():
    messages = [user(ASKED), assistant(None, "Answer"), result("Answer", "Returning")]
    output = {"messages": messages, "structured_response": {"reply": SHIPPED, "urgent": False}}
    conversation = native(ASKED, chat(messages[:1], messages[1]), output=output)
    assert (conversation.unfinished, spoken(conversation)[-1]) == (False, f"agent: {SHIPPED}")


@pytest.mark.parametrize(("asked_for", "answers"), [(["faq"], 1), (["faq", "pay"], 0)])
def test_a_result_that_a_run_returns_is_its_answer_unless_a_call_still_waits(asked_for, answers):
    messages = [user(ASKED), assistant(None, *asked_for), result("faq", SHIPPED)]
    spans = chat(messages[:1], messages[1]), tool("faq", SHIPPED)
    conversation = native(ASKED, *spans, output={"messages": messages})
    assert spoken(conversation)[1:] == [f"agent: {SHIPPED}"] * answers
    assert conversation.unfinished == (not answers)


def test_a_run_that_records_no_text_and_stops_at_a_tool_has_an_unrecorded_answer():
    asking = model_call(2, 1, [user(ASKED)], json.dumps([assistant(None, "faq")]))
    conversation = otlp(run(1, None, "shop"), asking, tool_call(3, 1, "faq", SHIPPED))
    assert spoken(conversation) == [f"user: {ASKED}", "agent:"]


def test_a_failure_that_only_the_runs_output_flags_is_a_failure():
    messages = [user(ASKED), assistant(None, "nosuch"), result("nosuch", "No such tool")]
    calls = chat(messages[:1], messages[1]), chat(messages, SHIPPED)
    output = [*messages[:2], messages[2] | {"status": "error"}, assistant(SHIPPED)]
    assert 'nosuch({"n":7}) failed: No such tool' in lines(native(ASKED, *calls, output=output))


def test_the_words_that_tripped_a_guardrail_are_read():
    guardrail = span(2, 1, {"openinference.span.kind": "GUARDRAIL"})
    check = model_call(3, 2, [system("Is it rude?"), user(ASKED)], '{"rude": true}')
    assert lines(otlp(run(1, None, "shop"), guardrail, check)) == [f"user: {ASKED}"]


def test_a_whole_chat_that_ends_with_the_user_has_no_history():
    given = {"whole_chat": [user(ASKED), assistant(SHIPPED), user("ok bye")]}
    assert lines(native(given)) == [f"user: {ASKED}", f"agent: {SHIPPED}", "user: ok bye"]


@pytest.mark.parametrize(
    ("name", "failed"), [("refund", True), ("mcp__shop__refund", True), ("close_ticket", False)]
)
def test_the_failure_of_an_mcp_request_is_that_of_the_tool_that_it_stands_for(name, failed):
    request = span(3, 2, {"mcp.method.name": "tools/call"}, name="tools/call refund", status=FAILED)
    conversation = otlp(run(1, None, "shop"), tool_call(2, 1, name, "sorry"), request)
    assert lines(conversation)[0].startswith(f"{name}() {'failed' if failed else 'ok'}")


ERROR = {"content": [{"type": "text", "text": "boom"}], "isError": True}


@pytest.mark.parametrize(
    ("returned", "outcome"),
    [
        ({"jsonrpc": "2.0", "result": ERROR}, "failed"),
        ({"type": "json", "value": ERROR}, "failed"),
        (str(ERROR), "failed"),
        ("meta=None content=[TextContent(text='boom')] isError=True", "failed"),
        ("CallToolResult(content=[], data=None, is_error=True, result_type='complete')", "failed"),
        ("meta=None content=[TextContent(text='set isError=True')] isError=False", "ok"),
        ("To report a failure, return isError=True from your handler.", "ok"),
        ({"result": {"isError": False}}, "ok"),
    ],
)
def test_mcps_error_flag_is_read_through_wrappers_and_reprs(returned, outcome):
    assert lines(native(None, tool("pay", returned)))[0].startswith(f'pay({{"n":7}}) {outcome}')
