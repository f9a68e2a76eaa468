"""What each door adds to the same read, and how fast the command line starts and imports."""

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
from tests.support.stack import ADMIN_KEY, TRACEWATCH, bearer, environment
from tracewatch.monitors.v1.results_pb2 import GetMonitorSummaryRequest
from tracewatch.monitors.v1.results_pb2_grpc import ResultServiceStub


def run(bench):
    with bench.running() as stack:
        shop = open_shop(stack)
        variables = environment(url=stack.url, api_key=ADMIN_KEY, project=shop.project_id)
        time_reads(stack, shop)
        time_descriptions(stack)
        for arguments in (["--help"], ["query", "--start", START, "--end", END]):
            time_command(arguments, variables)
        for count in (2_000, 20_000, 200_000)[: 3 if bench.large else 2]:
            time_import(count, random.Random(bench.seed + count), variables)


def time_reads(stack, shop):
    ids = {"project_id": shop.project_id, "monitor_id": shop.signal_id}
    params = {"name": "get_monitor_summary", "arguments": ids}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    path = "/projects/{project_id}/monitors/{monitor_id}/summary".format(**ids)

    def over_mcp():
        assert not stack.api.post("/mcp", json=message).json()["result"]["isError"]

    report("MCP, the first call, which imports the SDK", once_ms(over_mcp), "ms")
    with stack.channel("monitors") as channel:
        read = ResultServiceStub(channel).GetMonitorSummary
        doors = {
            "gRPC": lambda: read(GetMonitorSummaryRequest(**ids), metadata=bearer(ADMIN_KEY)),
            "REST": lambda: stack.api.get(path).raise_for_status(),
            "MCP": over_mcp,
        }
        for door, call in doors.items():
            report(f"A monitor's summary over {door}", median_ms(call, repeats=100), "ms")


def time_descriptions(stack):
    for path in ("/openapi.json", "/docs"):

        def read(path=path):
            stack.api.get(path).raise_for_status()

        report(f"GET {path}, the first time", once_ms(read), "ms")
        report(f"GET {path}", median_ms(read), "ms")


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


def once_ms(call):
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


if __name__ == "__main__":
    main(run)
