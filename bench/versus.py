"""Tracewatch and MLflow on the same load, one after the other, in one run."""

import asyncio
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench import analytics, peer
from bench.harness import cpu_seconds, main, median_ms, post_all, process_tree
from bench.load import SPANS_PER_TRACE, TRACES_PER_BATCH, Load
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

# Each product gets about half a minute of work.
OUR_BATCHES = 1200
THEIR_BATCHES = 50
OUR_SINGLES = 10_000
THEIR_SINGLES = 1000
IDLE_SECONDS = 20
# Parts that ClickHouse has merged stay on disk for a little while.
SETTLE_SECONDS = 45


def run(bench):
    peer.install()
    load = Load(bench.seed)
    print(f"{'':<52}{'Tracewatch':>12}{'MLflow':>12}{'Advantage':>11}")
    with bench.running() as stack, running_peer() as mlflow:
        both = stack, mlflow
        project = stack.create_project()
        compare("Idle memory, summed PSS (MB)", *map(memory_mb, both))
        compare("Idle CPU (% of a core)", *map(idle_cpu_percent, both))
        compare_ingest(stack, project, mlflow, load)
        compare("Restart to ready (s)", *map(restart_seconds, both))
    compare_reads(bench, 1_000_000 if bench.large else 100_000)


def compare_ingest(stack, project, mlflow, load):
    our_headers = {
        "authorization": f"Bearer {ADMIN_KEY}",
        "content-type": "application/x-protobuf",
        "x-project-id": project,
    }

    def listed():
        page = stack.api.get("/traces/dashboard", params={"project_id": project, "limit": 1})
        return page.json()["total"]

    def send(requests, traces_each, connections):
        """For each product, the seconds and CPU seconds a trace takes until it can be queried."""
        for product, headers, count in zip(
            (stack, mlflow), (our_headers, peer.OTLP_HEADERS), requests, strict=True
        ):
            bodies = [load.otlp_batch(traces_each) for _ in range(count)]
            traces = count * traces_each
            expected = listed() + (traces if product is stack else 0)
            started, cpu = time.perf_counter(), cpu_seconds(product.process.pid)
            post_all(f"{product.url}/v1/traces", bodies, connections, headers)
            eventually(lambda expected=expected: listed() == expected, seconds=300)
            cpu = cpu_seconds(product.process.pid) - cpu
            yield (time.perf_counter() - started) / traces, cpu / traces

    list(send((2, 2), TRACES_PER_BATCH, connections=1))
    batched = list(send((OUR_BATCHES, THEIR_BATCHES), TRACES_PER_BATCH, connections=4))
    rates = [SPANS_PER_TRACE / seconds for seconds, _ in batched]
    compare("OTLP until durable and queryable (spans/s)", *rates, more_is_better=True)

    time.sleep(SETTLE_SECONDS)
    spans = [(2 + n) * TRACES_PER_BATCH * SPANS_PER_TRACE for n in (OUR_BATCHES, THEIR_BATCHES)]
    compare("Disk for a span (B)", disk_bytes(stack) / spans[0], disk_bytes(mlflow) / spans[1])

    singles = send((OUR_SINGLES, THEIR_SINGLES), 1, connections=64)
    compare("One trace a request: CPU for each (ms)", *(1000 * cpu for _, cpu in singles))


def compare_reads(bench, traces):
    def time_peer():
        query = partial(mlflow.count_and_p95_by_day, analytics.START, analytics.END)
        assert query() == traces
        return median_ms(query, 3)

    with running_peer() as mlflow:
        mlflow.fill(traces, analytics.START, analytics.END)
        theirs = time_peer()
        mlflow.turn_on_rollups()
        theirs_with_rollups = time_peer()

    with bench.running() as stack:
        project = stack.create_project()
        stack.stop()
        asyncio.run(analytics.fill(stack.data_dir, project, traces, bench.seed))
        stack.start()
        path = f"/projects/{project}/analytics"
        query = analytics.QUERIES["count and p95 by day"] | analytics.WINDOW

        def count_and_p95_by_day():
            return sum(
                row["n"] for row in stack.api.post(f"{path}/query", json=query).json()["rows"]
            )

        assert count_and_p95_by_day() == traces
        ours = median_ms(count_and_p95_by_day)
        compare(f"Count and p95 by day, {traces:,} traces (ms)", ours, theirs)
        compare("  with MLflow's rollups built and on (ms)", ours, theirs_with_rollups)
        for view in analytics.VIEWS:
            params = {"view": view, **analytics.WINDOW}
            ours = median_ms(lambda p=params: stack.api.get(path, params=p).raise_for_status(), 7)
            compare(f"  the {view} view, against that query (ms)", ours, theirs)


@contextmanager
def running_peer():
    with tempfile.TemporaryDirectory() as folder, peer.Mlflow(Path(folder)) as mlflow:
        yield mlflow


def compare(work, ours, theirs, more_is_better=False):
    better, worse = (ours, theirs) if more_is_better else (theirs, ours)
    advantage = f"{better / worse:.1f}x" if worse else ""
    print(f"{work:<52}{ours:>12,.1f}{theirs:>12,.1f}{advantage:>11}", flush=True)


def memory_mb(product):
    return sum(each.memory_full_info().pss for each in process_tree(product.process.pid)) / 1e6


def idle_cpu_percent(product):
    before = cpu_seconds(product.process.pid)
    time.sleep(IDLE_SECONDS)
    return 100 * (cpu_seconds(product.process.pid) - before) / IDLE_SECONDS


def restart_seconds(product):
    product.stop()
    started = time.perf_counter()
    product.start()
    return time.perf_counter() - started


def disk_bytes(product):
    return sum(path.stat().st_size for path in product.data_dir.rglob("*") if path.is_file())


if __name__ == "__main__":
    main(run)
