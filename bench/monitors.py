"""Times a monitor's reads and corrections, and the way from an acknowledged trace to its count."""

import asyncio
import itertools
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import insert, literal, select, text

from bench.harness import cpu_seconds, main, median_ms, report
from tests.support.waiting import eventually
from tracewatch.learning.v1.judge_pb2 import Quote, Verdict
from tracewatch.learning.v1.learning_pb2 import MonitorVerdicts
from tracewatch.traces.v1.feed_pb2 import FeedEntry
from tracewatch_cli.demo import script
from tracewatch_cli.demo.traces import AGENT, make_trace
from tracewatch_common.clock import utc_now
from tracewatch_common.settings import Settings
from tracewatch_monitors.judging.pages import JudgedPage, Page
from tracewatch_monitors.judging.recording import record_page
from tracewatch_monitors.monitors.lookup import monitors_of
from tracewatch_monitors.store import open_store
from tracewatch_monitors.tables import counters, results, traces

CARDS = 50
REAL_TRACES = 1_000
FILL_PAGE = 2_000
LIVE_RATE = 100
LIVE_SECONDS = 15
SENDERS = 16


class Project:
    def __init__(self, stack, seed):
        self.stack, self.api, self.draw = stack, stack.api, random.Random(seed)
        self.id = stack.create_project()
        self.path = f"/projects/{self.id}"

    def get(self, path, **params):
        return self.api.get(path, params=params).raise_for_status().json()

    def ingest(self, count, over):
        now = utc_now()
        made = [make_trace(now - over * self.draw.random()) for _ in range(count)]
        for first in range(0, count, 500):
            body = {"project_id": self.id, "traces": made[first : first + 500]}
            self.api.post("/traces/ingest-batch", json=body).raise_for_status()
        return [trace["id"] for trace in made]

    def create_monitors(self, count):
        paths = []
        for words in itertools.islice(itertools.cycle(script.MONITORS), count):
            created = self.api.post(f"{self.path}/monitors", json={"agent_name": AGENT, **words})
            paths.append(f"{self.path}/monitors/{created.raise_for_status().json()['id']}")
        for path in paths:
            eventually(lambda path=path: self.get(path)["status"] == "active", seconds=600)
        return paths

    def seen(self, monitor):
        return self.get(f"{monitor}/summary", granularity="month")["traces_seen"]


def time_reads(project, monitor, trace_ids):
    size = f"{project.seen(monitor):,} judged traces"
    reads = {
        "Summary": (f"{monitor}/summary", {}),
        "Summary of one environment": (f"{monitor}/summary", {"environment": "demo"}),
        "50 fitting traces": (f"{monitor}/traces", {}),
        f"Board of {CARDS} cards": (f"{project.path}/monitors", {"include_summary": True}),
    }
    for work, (path, params) in reads.items():
        report(f"{work}, {size}", median_ms(lambda p=path, q=params: project.get(p, **q)), "ms")

    def correct(verdict):
        path = f"{monitor}/feedback/{project.draw.choice(trace_ids)}"
        project.api.put(path, json={"verdict": verdict}).raise_for_status()

    def correct_many():
        body = [{"trace_id": each, "verdict": "exclude"} for each in trace_ids[-500:]]
        project.api.post(f"{monitor}/feedback", json={"corrections": body}).raise_for_status()

    for verdict in ("exclude", "include"):
        report(f"One {verdict}, {size}", median_ms(lambda v=verdict: correct(v)), "ms")
    report(f"500 corrections in one call, {size}", median_ms(correct_many, 3), "ms")


async def add_history(project, total):
    """Records made-up verdicts for one monitor as judging would, and copies them to the rest."""
    known = {
        key: value for key, value in project.stack.settings.items() if key in Settings.model_fields
    }
    async with open_store(Settings(**known), utc_now) as store:
        async with store.read() as connection:
            first, *others = (await connection.execute(monitors_of(project.id))).all()
            last_real = max(await connection.scalars(select(traces.c.key)))
        oldest, step = utc_now() - timedelta(days=29.5), timedelta(days=28) / total
        for start in range(0, total, FILL_PAGE):
            starts = [oldest + step * n for n in range(start, min(start + FILL_PAGE, total))]
            async with store.write() as write:
                await record_page(write, made_up_page(project.draw, first, starts))
        for other in others:
            async with store.write() as write:
                await copy_rows(write, results, first, other, results.c.trace_key > last_real)
                await write.connection.execute(
                    counters.delete().where(counters.c.monitor_key == other.key)
                )
                await copy_rows(write, counters, first, other)
        if "database_url" in known:
            async with store.write() as write:
                await write.connection.execute(text("ANALYZE"))


def made_up_page(draw, monitor, starts):
    expires_at = utc_now() + timedelta(days=14)
    entries = [
        FeedEntry(
            trace_id=draw.randbytes(16).hex(),
            started_at=start,
            expires_at=expires_at,
            release=f"{start:%G.%V}",
            environment=draw.choice(["demo", "staging"]),
        )
        for start in starts
    ]
    fit = {"fits": True, "score": 0.9, "evidence": Quote(quote="This is the third time I ask.")}
    verdicts = [
        Verdict(trace_id=entry.trace_id, **(fit if draw.random() < 0.1 else {}))
        for entry in entries
    ]
    page = Page(monitor.project_id, AGENT, monitor.position, monitor.position, True, entries, [])
    answer = MonitorVerdicts(judge_version=1, verdicts=verdicts)
    return JudgedPage(page, {monitor.id: answer}, inclusions={}, breakages={})


async def copy_rows(write, table, source, target, *conditions):
    _, *other_columns = table.c
    rows = select(literal(target.key), *other_columns)
    rows = rows.where(table.c.monitor_key == source.key, *conditions)
    await write.connection.execute(insert(table).from_select(list(table.c), rows))


def live_judging_ms(project, monitors):
    """Traces are judged in the order of their arrival, so a count says which have been."""
    counted = []
    total, before = LIVE_RATE * LIVE_SECONDS, project.seen(monitors[-1])
    made = [make_trace(utc_now() - timedelta(seconds=n)) for n in range(total)]

    started = time.perf_counter()

    def send(number):
        time.sleep(max(started + number / LIVE_RATE - time.perf_counter(), 0))
        body = {"project_id": project.id, "trace": made[number]}
        project.api.post("/traces/ingest", json=body).raise_for_status()
        return time.perf_counter()

    with ThreadPoolExecutor(SENDERS) as senders:
        sending = senders.map(send, range(total))
        while len(counted) < total:
            newly = project.seen(monitors[-1]) - before - len(counted)
            counted += [time.perf_counter()] * newly
            time.sleep(0.05)
    acknowledged = sorted(sending)
    delays = [1000 * (end - start) for start, end in zip(acknowledged, counted, strict=True)]
    load = f"{total / (acknowledged[-1] - acknowledged[0]):.0f} traces/s, {len(monitors)} monitors"
    return f"Acknowledged to counted, p95, {load}", statistics.quantiles(delays, n=20)[-1]


def time_recording(project, monitors, count=5_000):
    pid, before = project.stack.part("monitors").pid, project.seen(monitors[-1])
    started = cpu_seconds(pid)
    project.ingest(count, over=timedelta(hours=1))
    while project.seen(monitors[-1]) < before + count:
        time.sleep(1)
    spent = 1e6 * (cpu_seconds(pid) - started) / count
    report(f"This service's CPU for a trace, {len(monitors)} monitors", spent, "µs")


def time_judging(bench):
    with bench.running() as stack:
        for count in (1, 20):
            project = Project(stack, bench.seed)
            project.ingest(REAL_TRACES, over=timedelta(days=29))
            monitors = project.create_monitors(count)
            report(*live_judging_ms(project, monitors), "ms")
            time_recording(project, monitors)


def fill_board(project):
    """The path of the first of its monitors, and the ids of the traces that they have judged."""
    trace_ids = project.ingest(REAL_TRACES, over=timedelta(days=1))
    monitor = project.create_monitors(CARDS)[0]
    eventually(lambda: project.seen(monitor) == REAL_TRACES)
    return monitor, trace_ids


def grow_history(project, total):
    project.stack.stop()
    asyncio.run(add_history(project, total - REAL_TRACES))
    project.stack.start()


def time_reading(bench):
    with bench.running() as stack:
        project = Project(stack, bench.seed)
        monitor, trace_ids = fill_board(project)
        time_reads(project, monitor, trace_ids)
        if bench.large:
            grow_history(project, 1_000_000)
            time_reads(project, monitor, trace_ids)


def run(bench):
    time_judging(bench)
    time_reading(bench)


if __name__ == "__main__":
    main(run)
