"""What a call used and cost, however its sender reports that."""

import json

import pytest

from tests.analytics.ingest.exports import NOON, export, span
from tests.support.conversations import NOW
from tracewatch_analytics.ingest.native import read_trace
from tracewatch_analytics.loading.rows import Origin, Rows
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.public_list import PublicList
from tracewatch_analytics.prices.tariffs import Rate
from tracewatch_analytics.traces.trace import decode_document

BOOK = PriceBook(PublicList.bundled(), {"llama3:8b": Rate(1, 1, 1, 1)})
# Dollars for a million tokens: 3 in, 15 out, 0.30 read, and 3.75 or for an hour 6 written.
SONNET = "claude-sonnet-4-20250514"


def totals(trace):
    row = Rows().add(trace, b"", Origin("p", 1, 1, "", ""), BOOK)
    usd = row.estimated_cost_usd and round(row.estimated_cost_usd * 10**6, 3)
    return row.generation_count, row.input_tokens, row.output_tokens, usd


def of_spans(*spans):
    return totals(decode_document(read_export(export(*spans), NOW).arrivals[0].document))


def call(model, **more):
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": model} | {
        f"gen_ai.usage.{name}": count for name, count in more.items()
    }


@pytest.mark.parametrize(
    ("model", "usage", "expected"),
    [
        (SONNET, {"input_tokens": 4000, "cache_read_input_tokens": 3000}, (7000, None, 12_900)),
        (SONNET, {"input_tokens": 3100, "cache_read_input_tokens": 3000}, (3100, None, 1200)),
        (
            SONNET,
            {"input_tokens": 4000, "cache_read_input_tokens": 3000, "total_tokens": 4000},
            (4000, None, 3900),
        ),
        ("gpt-4o", {"input_tokens": 4000, "cache_read_input_tokens": 3000}, (4000, None, 6250)),
        (
            SONNET,
            {"prompt_tokens": 4000, "prompt_tokens_details": {"cached_tokens": 3000}},
            (4000, None, 3900),
        ),
        (
            SONNET,
            {
                "input_tokens": 10,
                "cache_creation_input_tokens": 3000,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": 1000,
                    "ephemeral_1h_input_tokens": 2000,
                },
            },
            (3010, None, 30 + 3750 + 12_000),
        ),
        (SONNET, {"inputTokens": 10, "outputTokens": 2, "cacheReadInputTokens": 90}, (100, 2, 87)),
        (
            "gemini-x",
            {"promptTokenCount": 9, "candidatesTokenCount": 1, "totalTokenCount": 50},
            (9, 41, None),
        ),
        (
            "gemini-x",
            {"promptTokenCount": 9, "candidatesTokenCount": 1, "totalTokenCount": 50}
            | {"toolUsePromptTokenCount": 40},
            (49, 1, None),
        ),
        (
            SONNET,
            {"inputTokens": 10, "outputTokens": 0, "cacheWriteInputTokens": 1000}
            | {"cacheDetails": [{"ttl": "1h", "inputTokens": 1000}]},
            (1010, 0, 6030),
        ),
        (
            "gpt-4o",
            {
                "input_tokens": 1000,
                "input_token_details": {"priority": 600, "priority_cache_read": 400},
            },
            (1000, None, 600 * 4.25 + 400 * 2.125),
        ),
        ("deepseek/deepseek-r1:free", {"input_tokens": 1000}, (1000, None, 0)),
        ("acme", {"input_tokens": 9, "output_tokens": 1, "total_tokens": 50}, (49, 1, None)),
        ("gpt-4o", {"input_tokens": 1000, "service_tier": "priority"}, (1000, None, 4250)),
        ("gpt-4o", {"input_tokens": 1000, "service_tier": "batch"}, (1000, None, 1250)),
        ("gpt-4o", {"input_tokens": 1000, "service_tier": "default"}, (1000, None, 2500)),
        ("acme", {"input_tokens": 1000, "cost": 0.004}, (1000, None, 4000)),
        ("acme", {"input_tokens": 1000, "cost": 0}, (1000, None, None)),
        ("gpt-4o", {"input_tokens": 1000, "cost": 9}, (1000, None, 2500)),
        ("gpt-4o", {"cost": 0.004}, (None, None, 4000)),
    ],
)
def test_a_usage_object_is_read_in_any_providers_words(model, usage, expected):
    spans = [{"name": "chat", "type": "generation", "model": model, "usage": usage}]
    assert totals(read_trace({"name": "a", "spans": spans}, NOW))[1:] == expected


def langfuse(**details):
    return call(SONNET) | {"langfuse.observation.usage_details": json.dumps(details)}


def vercel(provider, details):
    return {
        "ai.operationId": "ai.streamText.doStream",
        "ai.model.id": SONNET,
        "ai.usage.inputTokens": 4000,
        "ai.usage.cachedInputTokens": 3000,
        "ai.usage.outputTokens": 0,
        "ai.usage.totalTokens": 4000,
        "ai.response.providerMetadata": json.dumps({provider: details}),
    }


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (call(SONNET, input_tokens=4000, cache_read_input_tokens=3000), (7000, None, 12_900)),
        (call(SONNET, input_tokens=4000, **{"cache_read.input_tokens": 3000}), (4000, None, 3900)),
        (langfuse(input=10, input_video=90, output=1, output_image=9), (100, 10, 450)),
        (langfuse(input=100, input_cached_tokens=50, output=0, total=100), (100, 0, 165)),
        (
            langfuse(
                input=0, input_cache_creation=100, input_ephemeral_1h_input_tokens=100, output=0
            ),
            (100, 0, 600),
        ),
        (vercel("anthropic", {"cacheCreationInputTokens": 1000}), (8000, 0, 16_650)),
        (vercel("bedrock", {"usage": {"cacheWriteInputTokens": 1000}}), (8000, 0, 16_650)),
        (
            call("gpt-4o", input_tokens=1000)
            | {
                "openai.request.service_tier": "priority",
                "openai.response.service_tier": "default",
            },
            (1000, None, 2500),
        ),
        (
            call("gpt-4o", input_tokens=1000) | {"output.value": '{"service_tier": "priority"}'},
            (1000, None, 4250),
        ),
        (
            call(SONNET, input_tokens=1010, cache_write_tokens=1000)
            | {"anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 1000},
            (1010, None, 6030),
        ),
    ],
)
def test_usage_is_read_from_each_senders_attributes(attributes, expected):
    assert of_spans(span(1, None, attributes))[1:] == expected


@pytest.mark.parametrize(
    ("model", "more", "usd"),
    [
        ("deepseek-r1", {"gen_ai.provider.name": "ollama"}, None),
        ("deepseek-r1", {"gen_ai.system": "openai", "server.port": 11434}, None),
        ("deepseek-r1:7b", {"gen_ai.system": "openai"}, None),
        ("deepseek-r1:latest", {}, None),
        ("deepseek-r1", {"gen_ai.openai.api_base": "http://localhost:11434/v1/"}, None),
        (
            "deepseek-r1",
            {"langsmith.span.kind": "llm", "gen_ai.system": "deepseek"}
            | {"langsmith.metadata.ls_provider": "ollama"},
            None,
        ),
        ("gpt-4o", {"langsmith.span.kind": "llm", "langsmith.metadata.ls_provider": "own"}, 2500),
        ("ollama_chat/mistral-small", {}, None),
        ("hosted_vllm/deepseek-chat", {}, None),
        ("deepseek-chat", {"llm.provider": "LM Studio"}, None),
        ("llama3:8b", {"gen_ai.provider.name": "ollama"}, 1000),
        ("gpt-4o", {"server.address": "localhost", "server.port": 4000}, 2500),
    ],
)
def test_a_local_model_has_only_the_price_that_its_operator_gives_it(model, more, usd):
    assert of_spans(span(1, None, call(model, input_tokens=1000) | more))[-1] == usd


def during(number, parent, name, attributes, start, end):
    times = {"start_time_unix_nano": int((NOON + start) * 1e9)}
    return span(
        number, parent, attributes, name=name, end_time_unix_nano=int((NOON + end) * 1e9), **times
    )


USED = call("gpt-4o", input_tokens=100)


@pytest.mark.parametrize(
    ("second", "calls"),
    [
        (during(4, 1, "ChatCompletion", call("gpt-4o-2024-08-06", input_tokens=100), 2.1, 3.9), 1),
        (during(4, 3, "ChatCompletion", call("gpt-4o"), 2.1, 3.9), 1),
        (during(4, 1, "ChatOpenAI", USED, 2.1, 3.9), 2),
        (during(4, 2, "Summary", USED, 2.1, 3.9), 2),
        (during(4, 1, "ChatCompletion", USED, 4, 6), 2),
        (during(4, 1, "ChatCompletion", call("gpt-4o", input_tokens=101), 2.1, 3.9), 2),
        (during(4, 1, "ChatCompletion", call("gpt-4o-mini", input_tokens=100), 2.1, 3.9), 2),
    ],
)
def test_a_call_seen_by_two_instrumentors_is_one_and_parallel_calls_are_two(second, calls):
    counted, tokens, *_ = of_spans(
        span(1), span(2, 1), during(3, 2, "ChatOpenAI", USED, 2, 4), second
    )
    assert (counted, tokens // 100) == (calls, calls)


def test_a_wrapper_counts_once_although_a_tool_with_calls_of_its_own_runs_inside_it():
    inside = [span(3, 2, USED), span(4, 2, {"gen_ai.operation.name": "execute_tool"})]
    sub_agent = span(5, 4, call("gpt-4o", input_tokens=7))
    assert of_spans(span(1), span(2, 1, USED), *inside, sub_agent)[:2] == (2, 107)


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_of_a_streamed_call_the_larger_count_stands(order):
    copies = [span(1, None, call("acme", input_tokens=9, output_tokens=n)) for n in (1, 50)]
    assert of_spans(*copies[::order])[:3] == (1, 9, 50)


def test_a_call_that_a_framework_and_an_mcp_client_record_counts_once_and_fails_once():
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}
    request = span(2, 1, tool | {"mcp.method.name": "tools/call"}, status={"code": 2})
    document = read_export(export(span(1, None, tool), request), NOW).arrivals[0].document
    row = Rows().add(decode_document(document), b"", Origin("p", 1, 1, "", ""), BOOK)
    assert (row.tool_count, row.failing_tool_calls, row.error_count) == (1, 1, 1)
