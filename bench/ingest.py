"""Times sending traces by each way in, until they are durable and queryable, and reading them."""

import json
import statistics
import threading
import time

from bench.harness import cpu_seconds, main, median_ms, post_all, report
from bench.load import SPANS_PER_TRACE, TRACES_PER_BATCH, Load
from tests.analytics.ingest.client import Traces
from tests.support.stack import ADMIN_KEY, SERVICE_KEY, bearer
from tests.support.waiting import eventually
from tracewatch.traces.v1.feed_pb2 import ReadFeedRequest, WaitForFeedRequest
from tracewatch.traces.v1.feed_pb2_grpc import FeedServiceStub

# Prepared before the clock starts, so a larger load goes in rounds.
BATCHES_PER_ROUND = 800
MERGED_PARTS_GO_AFTER_SECONDS = 45


def run(bench):
    load = Load(bench.seed)
    with bench.running() as stack:
        traces = Traces(stack.api, stack.create_project())
        traces.store({**load.native_trace(), "id": "first"})
        time_otlp(stack, traces, load, batches=20)
        time_reads(traces)
        for _ in range(20 if bench.large else 1):
            time_otlp(stack, traces, load, BATCHES_PER_ROUND)
        time_reads(traces)
        measure_disk(stack, traces)
        time_native(stack, traces, load)
        time_feed_delay(stack, traces, load)


def time_otlp(stack, traces, load, batches):
    bodies = [load.otlp_batch() for _ in range(batches)]
    count = batches * TRACES_PER_BATCH
    headers = {"content-type": "application/x-protobuf", "x-project-id": traces.project}
    seconds, cpu = deliver(stack, traces, "/v1/traces", bodies, count, 4, headers)
    spans = count * SPANS_PER_TRACE
    report(f"OTLP, {spans:,} spans, with the 2 s wait for quiet", spans / seconds, "spans/s")
    report("  CPU", 1e6 * cpu / spans, "µs a span")


def time_native(stack, traces, load):
    def body(**content):
        return json.dumps({"project_id": traces.project, **content}).encode()

    singles = [body(trace=load.native_trace()) for _ in range(5000)]
    batches = [body(traces=[load.native_trace() for _ in range(100)]) for _ in range(100)]
    for work, path, bodies, count, connections in [
        ("One trace a request, 64 connections", "/traces/ingest", singles, 5000, 64),
        ("Batches of 100 traces, 4 connections", "/traces/ingest-batch", batches, 10_000, 4),
    ]:
        seconds, cpu = deliver(stack, traces, path, bodies, count, connections, {})
        report(work, count / seconds, "traces/s")
        report("  CPU", 1e6 * cpu / count, "µs a trace")


def deliver(stack, traces, path, bodies, count, connections, headers):
    """The seconds until `count` more traces are listed, and the product's CPU seconds."""
    expected = traces.list(limit=1)["total"] + count
    cpu_before, started = cpu_seconds(stack.process.pid), time.perf_counter()
    post_all(stack.url + path, bodies, connections, {**dict(bearer(ADMIN_KEY)), **headers})
    while traces.list(limit=1)["total"] < expected:
        time.sleep(0.2)
    return time.perf_counter() - started, cpu_seconds(stack.process.pid) - cpu_before


def time_reads(traces):
    page = traces.list()
    for work, read in [
        ("A trace by id", lambda: traces.get(page["data"][7]["id"]).raise_for_status()),
        ("The list", traces.list),
        ("The list's second page", lambda: traces.list(cursor=page["next_cursor"])),
        ("One agent's failures", lambda: traces.list(agent_name="sales", has_error=True)),
    ]:
        report(f"{work}, of {page['total']:,} traces", median_ms(read), "ms")
    search = median_ms(lambda: traces.list(query="timed out"), repeats=1)
    report(f"A text search, of {page['total']:,} traces", search, "ms")


def measure_disk(stack, traces):
    time.sleep(MERGED_PARTS_GO_AFTER_SECONDS)
    spans = traces.list(limit=1)["total"] * SPANS_PER_TRACE
    for store, pattern in [("ClickHouse", "clickhouse/store/**/*"), ("SQLite", "analytics.db*")]:
        size = sum(path.stat().st_size for path in stack.data_dir.glob(pattern) if path.is_file())
        report(f"Disk in {store}", size / spans, "B a span")


def time_feed_delay(stack, traces, load, count=1000, per_second=100):
    acknowledged, fed = {}, {}

    def follow(feed):
        position = 0
        while len(fed) < count:
            wait = WaitForFeedRequest(after_position=position, wait_seconds=5)
            feed.WaitForFeed(wait, metadata=bearer(SERVICE_KEY))
            read = ReadFeedRequest(
                project_id=traces.project, agent_name="paced", after_position=position
            )
            page = feed.ReadFeed(read, metadata=bearer(SERVICE_KEY))
            fed.update({entry.trace_id: time.perf_counter() for entry in page.entries})
            position = page.next_position

    with stack.channel("analytics") as channel:
        threading.Thread(target=follow, args=[FeedServiceStub(channel)], daemon=True).start()
        started = time.perf_counter()
        for index in range(count):
            time.sleep(max(0, started + index / per_second - time.perf_counter()))
            trace_id = traces.post({**load.native_trace(), "name": "paced"}).json()["trace_id"]
            acknowledged[trace_id] = time.perf_counter()
        rate = count / (time.perf_counter() - started)
        eventually(lambda: len(fed) == count)
    delays = [fed[trace_id] - at for trace_id, at in acknowledged.items()]
    p95 = statistics.quantiles(delays, n=20)[-1]
    report(f"From acknowledged to in the feed at {rate:.0f} traces/s, p95", 1000 * p95, "ms")


if __name__ == "__main__":
    main(run)
