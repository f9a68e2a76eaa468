"""Runs one part in this process. `tracewatch up` starts this module once for each part."""

import asyncio
import importlib
import os
import signal
import sys
from contextlib import AsyncExitStack
from enum import StrEnum

import uvloop

from tracewatch_common.errors import SetupError
from tracewatch_common.logs import configure_logging
from tracewatch_common.settings import Settings

READY = "ready"


class Part(StrEnum):
    MONITORS = "monitors"
    ANALYTICS = "analytics"
    LEARNING = "learning"
    GATEWAY = "gateway"


def stop_requested() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def run_part(part: Part, settings: Settings, *, supervised: bool = False) -> None:
    configure_logging(part, settings)
    stop = stop_requested()
    if supervised:
        _stop_with_supervisor(stop)
    # Imported by name, so that a process pays only for the part that it runs.
    service = importlib.import_module(f"tracewatch_{part}.service")
    async with AsyncExitStack() as running:
        if settings.metrics_port:
            from tracewatch_common.metrics import serving_metrics

            # `up` runs all four on one host, on consecutive ports.
            port = settings.metrics_port + (list(Part).index(part) if supervised else 0)
            running.enter_context(serving_metrics(settings.host, port))
        await running.enter_async_context(service.running(settings))
        if supervised:
            print(READY, flush=True)
            # Nobody reads the pipe from here on, and a full one would block a library that prints.
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        await stop.wait()


def _stop_with_supervisor(stop: asyncio.Event) -> None:
    """Standard input is the supervisor's pipe, which closes even if that process is killed."""
    loop = asyncio.get_running_loop()

    def on_close() -> None:
        loop.remove_reader(sys.stdin)
        stop.set()

    loop.add_reader(sys.stdin, on_close)


if __name__ == "__main__":
    try:
        uvloop.run(run_part(Part(sys.argv[1]), Settings.load(), supervised=True))
    except SetupError as error:
        print(error)
        sys.exit(1)
