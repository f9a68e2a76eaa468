"""What every benchmark shares: the running product, timers, and the table of results.

A benchmark is a module with `run(bench)`, started as `python -m bench.NAME`.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil

from tests.support import postgres
from tests.support.stack import Stack


@dataclass(frozen=True)
class Bench:
    seed: int
    large: bool
    postgres: bool

    @contextmanager
    def stack(self, **settings):
        """`tracewatch up` on an empty data directory, not yet started, so a store can be filled."""
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            if self.postgres:
                cluster = cleanup.enter_context(postgres.running_cluster(postgres.find_programs()))
                settings["database_url"] = cluster.create_database()
            yield Stack(folder, model_cache_dir=None, **settings)

    @contextmanager
    def running(self, **settings):
        with self.stack(**settings) as stack, stack:
            yield stack


def report(work, value, unit):
    digits = 0 if value >= 100 else 1 if value >= 1 else 2
    print(f"{work:<68} {value:>12,.{digits}f} {unit}", flush=True)


def median_ms(call, repeats=15):
    """The first call warms caches and is not counted."""
    call()
    return 1000 * statistics.median(seconds_of(call) for _ in range(repeats))


def seconds_of(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def post_all(url, bodies, connections, headers):
    """Posts every body, and again after a refusal that asks for it, as an exporter would."""
    waiting = iter(bodies)

    async def send_some(session):
        for body in waiting:
            while True:
                async with session.post(url, data=body) as response:
                    await response.read()
                if response.status != 503:
                    break
                await asyncio.sleep(int(response.headers.get("Retry-After", 1)))
            response.raise_for_status()

    async def send_all():
        async with aiohttp.ClientSession(headers=headers) as session:
            await asyncio.gather(*(send_some(session) for _ in range(connections)))

    asyncio.run(send_all())


def process_tree(pid):
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(pid):
    """Used so far by a process and its children."""
    return sum(sum(process.cpu_times()[:2]) for process in process_tree(pid))


def main(run):
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: fresh")
    parser.add_argument("--large", action="store_true", help="also time the million-trace sizes")
    parser.add_argument("--postgres", action="store_true", help="use PostgreSQL, not SQLite")
    bench = Bench(**vars(parser.parse_args()))
    print(bench)
    run(bench)
