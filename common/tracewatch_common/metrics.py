"""Prometheus metrics. Each process serves its own, and only when a port is set."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import REGISTRY, Gauge, disable_created_metrics, start_http_server

from tracewatch_common import ports
from tracewatch_common.errors import TracewatchError

READ_TIMEOUT_SECONDS = 5


@contextmanager
def serving_metrics(host: str, port: int) -> Iterator[None]:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ports.require_free(host, port)
    server, _thread = start_http_server(port, host)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def gauge(
    name: str, meaning: str, read: Callable[[], Coroutine[Any, Any, float]]
) -> Iterator[None]:
    """A value that is read when it is scraped, and so costs nothing otherwise."""
    loop = asyncio.get_running_loop()

    def read_from_scraping_thread() -> float:
        try:
            return asyncio.run_coroutine_threadsafe(read(), loop).result(READ_TIMEOUT_SECONDS)
        except (TracewatchError, TimeoutError):
            return math.nan

    metric = Gauge(name, meaning)
    metric.set_function(read_from_scraping_thread)
    try:
        yield
    finally:
        REGISTRY.unregister(metric)
