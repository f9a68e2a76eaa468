import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analytics.ingest.exports import export, span
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.otlp.merging import merge
from tracewatch_analytics.traces.trace import Usage, decode_document
from tracewatch_common.errors import TooLarge

NOW = datetime(2026, 3, 2, tzinfo=UTC)


def read(*spans, resource=None):
    [arrival] = read_export(export(*spans, resource=resource), NOW).arrivals
    return decode_document(arrival.document)


def read_one(attributes, **fields):
    return read(span(1, None, attributes, **fields)).spans[0]


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.operation.name": "generate_content",
            "gen_ai.request.model": "alias",
            "gen_ai.response.model": "m",
            "gen_ai.provider.name": "p",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": "20",
            "gen_ai.usage.cache_read.input_tokens": 30,
            "gen_ai.usage.cache_write.input_tokens": 4.0,
        },
        {
            "openinference.span.kind": "LLM",
            "llm.model_name": "m",
            "llm.system": "p",
            "llm.token_count.prompt": 66,
            "llm.token_count.completion": 20,
            "llm.token_count.total": 120,
            "llm.token_count.prompt_details.cache_read": 30,
            "llm.token_count.prompt_details.cache_write": 4,
        },
        {
            "llm.request.type": "completion",
            "gen_ai.request.model": "m",
            "gen_ai.system": "p",
            "gen_ai.usage.prompt_tokens": 66,
            "gen_ai.usage.completion_tokens": 20,
            "llm.usage.total_tokens": 120,
            "gen_ai.usage.cache_read_input_tokens": 30,
            "gen_ai.usage.cache_creation_input_tokens": 4,
        },
        {
            "ai.operationId": "ai.streamText.doStream",
            "ai.model.id": "m",
            "ai.model.provider": "p.messages",
            "ai.usage.promptTokens": 100,
            "ai.usage.completionTokens": 20,
            "ai.usage.cachedInputTokens": 30,
            "ai.usage.inputTokenDetails.cacheWriteTokens": 4,
        },
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.model.name": "m",
            "gen_ai.system": "p",
            "langfuse.observation.usage_details": json.dumps(
                {"input": 66, "output": 20, "input_cached_tokens": 30, "input_cache_creation": 4}
            ),
        },
    ],
)
def test_a_model_call_reads_alike_in_every_convention(attributes):
    call = read_one(attributes)
    assert (call.type, call.model, call.provider) == ("generation", "m", "p")
    assert call.usage == Usage(100, 20, 30, 4)


@pytest.mark.parametrize(
    ("kind", "word", "name", "given", "returned"),
    [
        (
            *("gen_ai.operation.name", "execute_tool", "gen_ai.tool.name"),
            *("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
        ),
        ("openinference.span.kind", "TOOL", "tool.name", "input.value", "output.value"),
        (
            *("traceloop.span.kind", "tool", "traceloop.entity.name"),
            *("traceloop.entity.input", "traceloop.entity.output"),
        ),
        (
            *("ai.operationId", "ai.toolCall", "ai.toolCall.name"),
            *("ai.toolCall.args", "ai.toolCall.result"),
        ),
    ],
)
def test_a_tool_call_reads_alike_in_every_convention(kind, word, name, given, returned):
    call = read_one({kind: word, name: "pay", given: '{"sum": 5}', returned: "[not JSON"})
    assert (call.type, call.tool_name) == ("tool", "pay")
    assert (call.input, call.output) == ({"sum": 5}, "[not JSON")


@pytest.mark.parametrize(
    ("outer", "inner", "resource", "agent"),
    [
        ({"gen_ai.agent.name": "a"}, {"gen_ai.agent.name": "b"}, {"gen_ai.agent.name": "c"}, "a"),
        ({"agent.name": "a"}, {"gen_ai.agent.name": "b"}, {}, "b"),
        ({"agent.name": "a"}, {}, {"gen_ai.agent.name": "c"}, "c"),
        ({"openinference.span.kind": "AGENT"}, {"agent.name": "b"}, {}, "span 5"),
        ({"openinference.span.kind": "AGENT", "agent.name": "a"}, {}, {}, "a"),
        ({"gen_ai.workflow.name": "a"}, {}, {}, "a"),
        ({"traceloop.workflow.name": "a"}, {}, {}, "a"),
        ({}, {"traceloop.span.kind": "agent", "traceloop.entity.name": "b"}, {}, "b"),
        ({}, {"ai.telemetry.functionId": "b"}, {}, "b"),
        ({}, {"traceloop.entity.name": "b"}, {"service.name": "c"}, ""),
    ],
)
def test_the_agent_is_named_by_the_outermost_span_or_the_resource(outer, inner, resource, agent):
    spans = [span(1, 5, inner), span(5, 9, outer), span(9)]
    assert read(*spans, resource=resource).name == agent


@pytest.mark.parametrize(
    ("thread", "user"),
    [
        ("gen_ai.conversation.id", "user.id"),
        ("session.id", "langfuse.user.id"),
        ("traceloop.association.properties.chat_id", "traceloop.association.properties.user_id"),
        ("ai.telemetry.metadata.threadId", "ai.telemetry.metadata.userId"),
    ],
)
def test_the_thread_and_the_user_may_be_on_any_span(thread, user):
    trace = read(span(1), span(2, 1, {thread: "th", user: 42}))
    assert (trace.thread_id, trace.user_id) == ("th", "42")


def test_numbered_attributes_become_messages():
    prompts = {f"gen_ai.prompt.{n}.content": str(n) for n in (10, 2, 0)}
    reply = "llm.output_messages.0.message"
    call = read_one(
        {
            **prompts,
            "gen_ai.prompt.name": "greeting",
            f"{reply}.role": "assistant",
            f"{reply}.contents.0.message_content.text": "Hi",
            f"{reply}.tool_calls.0.tool_call.function.name": "pay",
        }
    )
    assert call.input == [{"content": "0"}, {"content": "2"}, {"content": "10"}]
    assert call.output == [
        {
            "role": "assistant",
            "content": [{"text": "Hi"}],
            "tool_calls": [{"function": {"name": "pay"}}],
        }
    ]
    assert call.attributes == {"gen_ai.prompt.name": "greeting"}


def test_a_blob_inside_json_text_becomes_a_marker():
    text = json.dumps({"url": "data:image/png;base64," + "QU/D" * 5000}).replace("/", r"\/")
    assert read_one({"output.value": text}).output["url"].startswith("[image/png of ")


def test_json_text_too_deep_to_store_stays_text():
    text = "[" * 300 + "]" * 300
    assert read_one({"input.value": text}).input == text


def test_a_span_without_a_start_takes_the_traces():
    trace = read(span(1), span(2, 1, start_time_unix_nano=0, end_time_unix_nano=2**64 - 1))
    [child] = [each for each in trace.spans if each.parent_id]
    assert (child.started_at, child.ended_at, child.duration_ms) == (trace.started_at, None, None)


def test_a_large_resource_repeated_for_many_traces_is_refused():
    spans = [span(1, trace_id=f"{n:032x}") for n in range(1, 200)]
    with pytest.raises(TooLarge):
        read_export(export(*spans, resource={"note": "x" * 2**20}), NOW)


attribute_sets = st.dictionaries(
    st.sampled_from(["gen_ai.agent.name", "agent.name", "user.id", "input.value", "output.value"]),
    st.sampled_from(["a", "b", "c"]),
)


@given(st.lists(st.tuples(st.integers(0, 9), attribute_sets), min_size=1, max_size=8), st.randoms())
def test_a_trace_does_not_depend_on_how_its_spans_were_sent(shapes, random):
    spans = [span(n, parent, attributes) for n, (parent, attributes) in enumerate(shapes, 1)]
    sent = [*spans, *random.choices(spans, k=2)]
    random.shuffle(sent)
    cut = random.randrange(1, len(sent))
    assert merge([read(*sent[:cut]), read(*sent[cut:])]) == read(*spans)
