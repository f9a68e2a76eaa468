"""One chat, written as each API and framework writes it, reads alike."""

import json

import pytest

from tests.analytics.conversation.lines import assistant, chat, lines, native, result, system, user


def constructed(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": fields}


def parts(role, *listed):
    return {"role": role, "parts": list(listed)}


def blocks(role, *listed):
    return {"role": role, "content": list(listed)}


ARGUMENTS = {"n": 7}
LANGCHAIN_CALLS = [{"name": "find", "args": ARGUMENTS, "id": "a", "type": "tool_call"}]
SHAPES = {
    "OpenAI": [
        *(system("Be kind."), user("Hi"), assistant(None, "find"), result("find", "shipped")),
        *(assistant("Shipped."), user("Thanks")),
    ],
    "OpenAI Responses": {
        "instructions": "Be kind.",
        "input": [
            blocks("user", {"type": "input_text", "text": "Hi"}),
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm"}]},
            {"type": "function_call", "call_id": "a", "name": "find", "arguments": '{"n": 7}'},
            {"type": "function_call_output", "call_id": "a", "output": "shipped"},
            {"type": "message", **blocks("assistant", {"type": "output_text", "text": "Shipped."})},
            user("Thanks"),
        ],
    },
    "Anthropic": {
        "system": [{"type": "text", "text": "Be kind."}],
        "messages": [
            user("Hi"),
            blocks(
                "assistant",
                {"type": "thinking", "thinking": "Hmm"},
                {"type": "tool_use", "id": "a", "name": "find", "input": ARGUMENTS},
            ),
            blocks("user", {"type": "tool_result", "tool_use_id": "a", "content": "shipped"}),
            blocks("assistant", {"type": "text", "text": "Shipped."}),
            user("Thanks"),
        ],
    },
    "Gemini": {
        "config": {"system_instruction": {"parts": [{"text": "Be kind."}]}},
        "contents": [
            parts("user", {"text": "Hi"}),
            parts("model", {"functionCall": {"name": "find", "args": ARGUMENTS}}),
            parts("user", {"functionResponse": {"name": "find", "response": "shipped"}}),
            parts("model", {"text": "Hmm", "thought": True}, {"text": "Shipped."}),
            parts("user", {"text": "Thanks"}),
        ],
    },
    "Bedrock": {
        "system": [{"text": "Be kind."}],
        "messages": [
            blocks("user", {"text": "Hi"}),
            blocks(
                "assistant", {"toolUse": {"toolUseId": "a", "name": "find", "input": ARGUMENTS}}
            ),
            blocks("user", {"toolResult": {"toolUseId": "a", "content": [{"text": "shipped"}]}}),
            blocks("assistant", {"text": "Shipped."}),
            blocks("user", {"text": "Thanks"}),
        ],
    },
    "OpenTelemetry": [
        parts("system", {"type": "text", "content": "Be kind."}),
        parts("user", {"type": "text", "content": "Hi"}),
        parts("assistant", {"type": "tool_call", "name": "find", "arguments": ARGUMENTS}),
        parts("tool", {"type": "tool_call_response", "response": "shipped"}),
        parts("assistant", {"type": "text", "content": "Shipped."}),
        parts("user", {"type": "text", "content": "Thanks"}),
    ],
    "Vercel": {
        "system": "Be kind.",
        "messages": [
            user("Hi"),
            blocks("assistant", {"type": "tool-call", "toolName": "find", "input": ARGUMENTS}),
            blocks("tool", {"type": "tool-result", "output": {"type": "text", "value": "shipped"}}),
            assistant("Shipped."),
            user("Thanks"),
        ],
    },
    "LangChain": {
        "messages": [
            [
                constructed("SystemMessage", content="Be kind."),
                ["human", "Hi"],
                {"type": "ai", "data": {"content": "", "tool_calls": LANGCHAIN_CALLS}},
                {"type": "tool", "content": "shipped", "tool_call_id": "a"},
                constructed("AIMessageChunk", content="Shipped."),
                {"type": "human", "content": "Thanks"},
            ]
        ]
    },
    "a question with its history": {
        "question": "Thanks",
        "chat_history": [
            *(system("Be kind."), user("Hi"), assistant(None, "find"), result("find", "shipped")),
            {
                "role": "MessageRole.ASSISTANT",
                "blocks": [{"block_type": "text", "text": "Shipped."}],
            },
        ],
    },
}


@pytest.mark.parametrize("encode", [lambda value: value, json.dumps], ids=["object", "text"])
@pytest.mark.parametrize("given", SHAPES.values(), ids=SHAPES)
def test_a_chat_reads_alike_in_every_shape(given, encode):
    assert lines(native(None, chat(encode(given), "Bye"))) == [
        "system: Be kind.",
        "earlier user: Hi",
        'earlier find({"n":7}) ok: shipped',
        "earlier agent: Shipped.",
        "user: Thanks",
        "agent: Bye",
    ]


@pytest.mark.parametrize(
    "returned",
    [
        {"choices": [{"message": assistant("At nine.")}, {"message": assistant("At ten.")}]},
        {"output": [blocks("assistant", {"type": "output_text", "text": "At nine."})]},
        {"type": "message", **blocks("assistant", {"type": "text", "text": "At nine."})},
        {"candidates": [{"content": parts("model", {"text": "At nine."})}]},
        {"output": {"message": blocks("assistant", {"text": "At nine."})}},
        {"generations": [[{"text": "x", "message": constructed("AIMessage", content="At nine.")}]]},
        {"messages": [user("Hi"), assistant("Hello"), user("When?"), assistant("At nine.")]},
        {"agent": {"messages": [{"type": "ai", "content": "At nine."}]}},
        {"input": "When?", "context": ["We open at nine on weekdays."], "answer": "At nine."},
        {"query": "When?", "result": "At nine."},
        {"text": "When?", "reply_to_customer": "At nine.", "confidence": 0.9},
    ],
)
def test_an_answer_is_found_in_every_shape_and_an_echo_is_not_it(returned):
    assert lines(native("When?", output=returned)) == ["user: When?", "agent: At nine."]


def test_an_input_without_words_stands_for_the_user_only_if_nothing_else_does():
    assert lines(native({"ticket": 7})) == ['user: {"ticket": 7}']
    assert lines(native({"ticket": 7}, chat([user("Hi")]))) == ['system: {"ticket": 7}', "user: Hi"]


@pytest.mark.parametrize(
    "given",
    [
        "__REDACTED__",
        [user("<REDACTED>")],
        [parts("user", {"type": "text"})],
        {},
        {"args": [], "kwargs": {}},
        "<app.Request object at 0x7f>",
        "StopEvent(result=AgentOutput(response='Hi'))",
        '[{"role": "user", "content": "cut short by a limit on len',
    ],
)
def test_what_is_not_anyones_words_is_no_text(given):
    assert not native(given, output=given).has_text


def test_a_turn_that_is_only_a_picture_leaves_the_turn_before_it_in_the_past():
    picture = blocks("user", {"type": "image_url", "image_url": {"url": "https://a.test/b.png"}})
    assert lines(native([user("Refund me"), assistant("Show me."), picture]))[-1] == "user: [image]"
