"""Runs one part in this process."""

import asyncio
import importlib
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack
from enum import StrEnum

from tracewatch_common.logs import configure_logging
from tracewatch_common.settings import Settings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Part(StrEnum):
    MONITORS = "monitors"
    ANALYTICS = "analytics"
    LEARNING = "learning"
    GATEWAY = "gateway"


async def run_part(
    part: Part, settings: Settings, on_ready: Callable[[], None] = lambda: None
) -> None:
    configure_logging(part, settings)
    stop = asyncio.Event()
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # Imported by name, so that a process pays only for the part that it runs.
    service = importlib.import_module(f"tracewatch_{part}.service")
    async with AsyncExitStack() as running:
        if settings.metrics_port:
            from tracewatch_common.metrics import serving_metrics

            running.enter_context(serving_metrics(settings.host, settings.metrics_port))
        await running.enter_async_context(service.running(settings))
        on_ready()
        await stop.wait()
