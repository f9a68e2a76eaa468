"""Every speed goal, with MLflow on the same load in the same run."""

import asyncio
import json
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path

from bench import analytics, bare, judging, learning, monitors, peer
from bench.harness import cpu_seconds, main, median_ms, post_all, process_tree, seconds_of
from bench.ingest import MERGED_PARTS_GO_AFTER_SECONDS, deliver
from bench.labelled import CORPUS
from bench.load import SPANS_PER_TRACE, TRACES_PER_BATCH, Load
from tests.analytics.ingest.client import Traces
from tests.support.waiting import eventually

# Each product gets about half a minute of batches, and a quarter of single traces.
OUR_BATCHES, THEIR_BATCHES = 1500, 75
OUR_SINGLES, THEIR_SINGLES = 30_000, 750
IDLE_SECONDS = 30


def run(bench):
    peer.install()
    print(f"\n{'':<62}{'Tracewatch':>11}{'Against':>11}{'Ratio':>8}{'Goal':>7}")
    load = Load(bench.seed)
    with bench.running() as stack, running_peer() as mlflow:
        both = stack, mlflow
        compare("Idle memory, summed PSS (MB)", *map(memory_mb, both), goal=1)
        compare("Idle CPU (% of a core), against 2", idle_cpu_percent(stack), 2, goal=1)
        traces = Traces(stack.api, stack.create_project())
        compare_batches(stack, traces, mlflow, load)
        compare_singles(stack, traces, mlflow, load)
        compare("Restart to ready (s)", *map(restart_seconds, both), goal=2)
    size = 1_000_000 if bench.large else 100_000
    their_query_ms = compare_analytics(bench, size)
    compare_monitors(bench, size, their_query_ms)
    compare_judging(bench)


def compare_batches(stack, traces, mlflow, load):
    def send(our_batches, their_batches):
        bodies = [load.otlp_batch() for _ in range(our_batches)]
        ours, _ = deliver_otlp(stack, traces, bodies, TRACES_PER_BATCH, connections=8)
        bodies = [load.otlp_batch() for _ in range(their_batches)]
        time.sleep(5)  # Or our merges would slow it.
        return ours, seconds_of(lambda: mlflow.send(bodies, connections=8))

    send(2, 2)
    ours, theirs = send(OUR_BATCHES, THEIR_BATCHES)
    spans = TRACES_PER_BATCH * SPANS_PER_TRACE
    rates = spans * OUR_BATCHES / ours, spans * THEIR_BATCHES / theirs
    compare("OTLP until durable and queryable (spans/s)", *rates, goal=25, more_is_better=True)

    time.sleep(MERGED_PARTS_GO_AFTER_SECONDS)
    sizes = disk_bytes(stack) / (2 + OUR_BATCHES), disk_bytes(mlflow) / (2 + THEIR_BATCHES)
    compare("Disk for a span (B)", sizes[0] / spans, sizes[1] / spans, goal=5)


def compare_singles(stack, traces, mlflow, load):
    bodies = [load.otlp_batch(1) for _ in range(OUR_SINGLES // 3)]
    _, our_cpu = deliver_otlp(stack, traces, bodies, 1, connections=64)
    before = cpu_seconds(mlflow.process.pid)
    mlflow.send(bodies[:THEIR_SINGLES], connections=64)
    theirs = (cpu_seconds(mlflow.process.pid) - before) / THEIR_SINGLES
    ours = our_cpu / len(bodies)
    compare("One trace a request: CPU for each (ms)", 1000 * ours, 1000 * theirs, goal=2)

    envelope = {"project_id": traces.project}
    bodies = [json.dumps(envelope | {"trace": load.native_trace()}) for _ in range(OUR_SINGLES)]
    with bare.running() as url:
        limit = seconds_of(lambda: post_all(url, bodies, 64, {}))
    ours, _ = deliver(stack, traces, "/traces/ingest", bodies, len(bodies), 64, {})
    rates = len(bodies) / ours, len(bodies) / limit
    compare("  traces/s, against the bare path", *rates, goal=0.6, more_is_better=True)


def deliver_otlp(stack, traces, bodies, traces_each, connections):
    headers = {"content-type": "application/x-protobuf", "x-project-id": traces.project}
    count = traces_each * len(bodies)
    return deliver(stack, traces, "/v1/traces", bodies, count, connections, headers)


def compare_analytics(bench, size):
    """Gives the time of MLflow's query, which the other reads are held against."""

    def time_peer():
        query = partial(mlflow.count_and_p95_by_day, analytics.START, analytics.END)
        assert query() == size
        return median_ms(query, 3)

    def count_and_p95_by_day():
        query = analytics.QUERIES["count and p95 by day"] | analytics.WINDOW
        return sum(row["n"] for row in stack.api.post(f"{path}/query", json=query).json()["rows"])

    with running_peer() as mlflow:
        mlflow.fill(size, analytics.START, analytics.END)
        theirs = time_peer()
        mlflow.turn_on_rollups()
        theirs_with_rollups = time_peer()

    with bench.running() as stack:
        project = stack.create_project()
        stack.stop()
        asyncio.run(analytics.fill(stack.data_dir, project, size, bench.seed))
        stack.start()
        path = f"/projects/{project}/analytics"
        assert count_and_p95_by_day() == size
        ours = median_ms(count_and_p95_by_day)
        compare(f"Count and p95 by day, {size:,} traces (ms)", ours, theirs, goal=40)
        compare("  with MLflow's rollups built and on (ms)", ours, theirs_with_rollups)
        for view in analytics.VIEWS:
            params = {"view": view, **analytics.WINDOW}
            ours = median_ms(lambda p=params: stack.api.get(path, params=p).raise_for_status())
            compare(f"  view {view}, against that query (ms)", ours, theirs, goal=8)
    return theirs


def compare_monitors(bench, size, theirs):
    with bench.running() as stack:
        project = monitors.Project(stack, bench.seed)
        monitor, _ = monitors.fill_board(project)
        monitors.grow_history(project, size)
        assert project.seen(monitor) == size
        summary = median_ms(lambda: project.get(f"{monitor}/summary"))
        board = median_ms(lambda: project.get(f"{project.path}/monitors", include_summary=True))
    compare("  a monitor's summary, against that query (ms)", summary, theirs, goal=40)
    compare(f"  a board of {monitors.CARDS} cards, against that query (ms)", board, theirs, goal=10)


def compare_judging(bench):
    if CORPUS.is_dir():
        (_, rate, _), (_, twenty, _), *_ = judging.measure(bench)
        compare("Judging (traces/s a core), against 500", rate, 500, goal=1, more_is_better=True)
        compare("20 monitors (times the cost of one), against 1.3", twenty, 1.3, goal=1)
    else:
        print("Judging is not timed: set CORPUS to a folder of labelled traces")
    with bench.running() as stack:
        agent = learning.Agent(stack, bench.seed)
        agent.send(2000)
        first, second = (seconds_of(partial(agent.watch, name)) for name in learning.SIGNALS[:2])
        compare("Create to active on 2,000 traces (s), against 15", first, 15, goal=1)
        compare("  the agent's second monitor (s), against 3", second, 3, goal=1)

        project = monitors.Project(stack, bench.seed)
        project.ingest(monitors.REAL_TRACES, over=timedelta(days=29))
        watching = project.create_monitors(5)
        eventually(lambda: project.seen(watching[-1]) == monitors.REAL_TRACES)
        work, p95 = monitors.live_judging_ms(project, watching)
        compare(f"{work} (s), against 1", p95 / 1000, 1, goal=1)


@contextmanager
def running_peer():
    with tempfile.TemporaryDirectory() as folder, peer.Mlflow(Path(folder)) as mlflow:
        yield mlflow


def compare(work, ours, theirs, goal=None, more_is_better=False):
    """A higher ratio is better in every row."""
    ratio = ours / theirs if more_is_better else theirs / ours
    figures = (f"{x:,.{0 if x >= 100 else 1 if x >= 10 else 2}f}" for x in (ours, theirs))
    verdict = "" if goal is None else f"{goal:>6}x {'met' if ratio >= goal else 'MISSED'}"
    print(f"{work:<62}{'{:>11}{:>11}'.format(*figures)}{ratio:>7.2f}x{verdict}", flush=True)


def memory_mb(product):
    return sum(each.memory_full_info().pss for each in process_tree(product.process.pid)) / 1e6


def idle_cpu_percent(product):
    before = cpu_seconds(product.process.pid)
    time.sleep(IDLE_SECONDS)
    return 100 * (cpu_seconds(product.process.pid) - before) / IDLE_SECONDS


def restart_seconds(product):
    product.stop()
    return seconds_of(product.start)


def disk_bytes(product):
    return sum(path.stat().st_size for path in product.data_dir.rglob("*") if path.is_file())


if __name__ == "__main__":
    main(run)
