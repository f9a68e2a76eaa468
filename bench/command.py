"""How fast the command line starts and imports."""

import json
import random
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bench.harness import main, median_ms, report
from tests.support.shop import END, START, open_shop, refund_trace
from tests.support.stack import ADMIN_KEY, TRACEWATCH, environment


def run(bench):
    with bench.running() as stack:
        shop = open_shop(stack)
        variables = environment(url=stack.url, api_key=ADMIN_KEY, project=shop.project_id)
        for arguments in (["--help"], ["query", "--start", START, "--end", END]):
            time_command(arguments, variables)
        for count in (2_000, 20_000, 200_000)[: 3 if bench.large else 2]:
            time_import(count, random.Random(bench.seed + count), variables)


def time_command(arguments, variables):
    def call():
        subprocess.run([*TRACEWATCH, *arguments], env=variables, check=True, capture_output=True)

    report(f"tracewatch {arguments[0]}", median_ms(call, repeats=5), "ms")


def time_import(count, chance, variables):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "traces.jsonl")
        with path.open("w") as file:
            for number in range(count):
                words = chance.randbytes(2000).hex(" ", 4)
                print(json.dumps(refund_trace(number) | {"id": None, "input": words}), file=file)
        started = time.perf_counter()
        process = psutil.Popen(
            [*TRACEWATCH, "import", path], env=variables, stdout=subprocess.DEVNULL
        )
        peak = 0
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - started
    assert process.returncode == 0
    report(f"tracewatch import, {count:,} traces of 5 KB without ids", count / seconds, "traces/s")
    report("  the command's peak memory", peak / 1e6, "MB")


if __name__ == "__main__":
    main(run)
