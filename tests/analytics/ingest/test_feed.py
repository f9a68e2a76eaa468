import asyncio
from datetime import timedelta

from tests.analytics.ingest.exports import TRACE_ID, export, span
from tests.analytics.ingest.pipeline import PROJECT
from tracewatch.traces.v1 import feed_pb2 as pb
from tracewatch_common.clock import from_timestamp


async def send_many(pipeline, count, agent="shop", **fields):
    await pipeline.send(*[{"id": f"{agent}{n}", "name": agent, **fields} for n in range(count)])
    await pipeline.load()


async def test_pages_give_one_agents_traces_once_and_say_what_remains(pipeline):
    await send_many(pipeline, 5, release="v1")
    await send_many(pipeline, 2, agent="bank")
    await pipeline.send({"name": "shop"}, project="another")
    await pipeline.load()

    first = await pipeline.read_feed("shop", limit=3)
    last = await pipeline.read_feed("shop", limit=3, after_position=first.next_position)
    assert (first.remaining, last.remaining, last.next_position) == (2, 0, last.head_position)
    entries = [*first.entries, *last.entries]
    assert sorted(entry.trace_id for entry in entries) == [f"shop{n}" for n in range(5)]
    assert entries[0].release == "v1"
    assert from_timestamp(entries[0].expires_at) == pipeline.clock() + timedelta(days=14)


async def test_a_waiting_reader_learns_which_named_agents_moved(pipeline):
    await send_many(pipeline, 1, agent="bank")
    before = await pipeline.feed.WaitForFeed(pb.WaitForFeedRequest(), None)
    request = pb.WaitForFeedRequest(after_position=before.head_position, wait_seconds=25)
    waiting = asyncio.create_task(pipeline.feed.WaitForFeed(request, None))
    await pipeline.export(export(span(1)))
    await pipeline.load(seconds=2)
    assert not waiting.done()
    await send_many(pipeline, 1)
    moved = await asyncio.wait_for(waiting, 20)
    assert [agent.agent_name for agent in before.agents] == ["bank"]
    assert [(a.agent_name, a.position) for a in moved.agents] == [("shop", moved.head_position)]
    assert await pipeline.entries("") == []


async def test_a_sample_is_spread_over_the_retained_traces(pipeline):
    await send_many(pipeline, 200)
    request = pb.SampleFeedRequest(project_id=PROJECT, agent_name="shop", size=20)
    sample = await pipeline.feed.SampleFeed(request, None)
    assert (sample.retained_count, len(sample.entries)) == (200, 20)
    assert {(entry.position - 1) // 50 for entry in sample.entries} == {0, 1, 2, 3}


async def test_documents_come_in_the_order_asked_and_in_bounded_responses(pipeline):
    await send_many(pipeline, 3, input="x" * 3_000_000)
    asked = ["shop2", "unknown", "shop0", "shop1"]
    request = pb.GetDocumentsRequest(project_id=PROJECT, trace_ids=asked)
    response = await pipeline.feed.GetDocuments(request, None)
    assert [each.conversation.id for each in response.documents] == ["shop2", "shop0"]
    assert response.remaining_trace_ids == ["shop1"]


async def test_headers_describe_a_trace_alike_before_and_after_it_is_loaded(pipeline):
    await pipeline.send({"id": "t", "name": "shop", "input": "Hi", "environment": "prod"})
    await pipeline.export(export(span(2, 1, {"output.value": "Bye"})))
    await pipeline.export(export(span(1, None, {"gen_ai.agent.name": "bank"})))
    request = pb.GetHeadersRequest(project_id=PROJECT, trace_ids=["t", "unknown", TRACE_ID])
    waiting = (await pipeline.feed.GetHeaders(request, None)).headers
    assert [(h.agent_name, h.position, h.input_preview, h.output_preview) for h in waiting] == [
        ("shop", 0, "Hi", ""),
        ("bank", 0, "", "Bye"),
    ]
    await pipeline.load(seconds=2)
    waiting[0].position, waiting[1].position = 1, 2
    assert (await pipeline.feed.GetHeaders(request, None)).headers == waiting
