"""Runs whose spans come over a long time, more than once, or from under another service."""

import base64
import json
import random

import pytest

from tests.analytics.ingest.client import Traces
from tests.analytics.ingest.exports import NOON, TRACE_ID, export, span
from tests.analytics.ingest.pipeline import PROJECT, SENDER
from tests.analytics.ingest.test_otlp import post
from tests.support.waiting import eventually
from tracewatch_analytics.ingest.arrivals import Delivery
from tracewatch_analytics.otlp.export import read_export
from tracewatch_analytics.otlp.limits import TraceLimits

AGENT = {"gen_ai.agent.name": "shop"}
CALL = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
FAILED = {"code": 2, "message": "Out of budget"}
REMOTE, LOCAL = 0x301, 0x101
TRACES = "SELECT root_status_code, span_count, error_count, input_tokens FROM traces"


async def test_a_span_whose_parent_is_remote_is_a_root(pipeline):
    await pipeline.export(export(span(2, 99, AGENT, flags=REMOTE, status=FAILED), span(3, 2)))
    await pipeline.load(seconds=2)
    assert await pipeline.select(TRACES) == [("ERROR", 2, 1, None)]

    await pipeline.export(export(span(99, start_time_unix_nano=NOON * 10**9)))
    await pipeline.load(seconds=2)
    assert await pipeline.select(TRACES) == [("OK", 3, 1, None)]


async def test_a_span_whose_parent_is_local_waits_for_it(pipeline):
    await pipeline.export(export(span(2, 99, AGENT, flags=LOCAL)))
    await pipeline.load(seconds=2)
    assert await pipeline.select(TRACES) == []


async def test_a_tool_servers_span_does_not_end_the_run_that_called_it(pipeline):
    await pipeline.export(export(span(2, 1, AGENT, flags=LOCAL)))
    await pipeline.export(export(span(4, 3, flags=REMOTE)))
    await pipeline.load(minutes=10)
    assert await pipeline.select(TRACES) == [("", 2, 0, None)]


@pytest.mark.parametrize("loads_between", [False, True])
@pytest.mark.parametrize("order", [1, -1])
async def test_a_span_sent_again_completes_the_stored_one(pipeline, loads_between, order):
    begun = span(1, None, AGENT | CALL, end_time_unix_nano=0)
    ended = span(1, None, CALL | {"gen_ai.usage.input_tokens": 70}, status=FAILED)
    for copy in [begun, ended][::order]:
        await pipeline.export(export(copy))
        await pipeline.load(seconds=2 * loads_between)
    await pipeline.load(seconds=2)
    assert await pipeline.select(TRACES) == [("ERROR", 1, 1, 70)]
    assert await pipeline.select("SELECT agent_name, root_duration_ms FROM traces") == [
        ("shop", 500)
    ]


@pytest.mark.parametrize("seed", range(4))
async def test_only_distinct_spans_count_towards_the_limit(pipeline, monkeypatch, seed):
    for module in ("ingest.arrivals", "otlp.limits"):
        monkeypatch.setattr(f"tracewatch_analytics.{module}.MAX_SPANS", 20)
    limits, dice = TraceLimits(pipeline.stores, pipeline.intake), random.Random(seed)

    async def refused(*spans):
        arrivals = read_export(export(*spans), pipeline.clock()).arrivals
        return await limits.store(Delivery(PROJECT, SENDER, arrivals))

    for first in range(2, 22, 4):
        for _ in range(dice.randrange(1, 5)):
            again = dice.sample(range(2, first + 4), 3)
            assert await refused(*(span(n, 1) for n in [*range(first, first + 4), *again])) == 0
            await pipeline.load(minutes=dice.choice([0, 0, 10]))
    assert await refused(span(2, 1), span(30, 1), span(31, 1)) == 2
    assert await refused(span(32, 1), span(1, None, status=FAILED)) == 1
    await pipeline.load(minutes=10)
    assert await pipeline.select(TRACES) == [("ERROR", 21, 1, None)]


def test_twelve_thousand_spans_all_arrive_though_every_export_is_retried(traces):
    for first in range(2, 12_002, 3000):
        request = export(*(span(n, 1) for n in range(first, first + 3000)))
        assert [post(traces, request).content for _ in range(3)] == [b""] * 3
    post(traces, export(span(1, None, AGENT)))
    assert traces.wait_for(TRACE_ID)["stats"]["span_count"] == 12_001


def test_a_run_that_resends_every_screenshot_keeps_all_its_spans(sqlite_stack):
    traces = Traces(sqlite_stack.api, sqlite_stack.create_project())
    data = base64.b64encode(random.Random(1).randbytes(150_000)).decode()
    shot = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    for number in range(1, 41):
        messages = json.dumps([{"role": "user", "content": [shot] * number}])
        sent = span(number + 1, 1, CALL | {"gen_ai.input.messages": messages})
        assert post(traces, export(sent)).content == b""
    post(traces, export(span(1, None, AGENT)))
    eventually(lambda: traces.status(TRACE_ID) == "ready")
    assert traces.get(TRACE_ID).json()["stats"]["generation_count"] == 40
