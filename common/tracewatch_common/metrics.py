"""Prometheus metrics. Each process serves its own, and only when a port is set."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import REGISTRY, Gauge, Metric, disable_created_metrics, start_http_server
from prometheus_client.registry import Collector

from tracewatch_common import ports
from tracewatch_common.errors import TracewatchError

READ_TIMEOUT_SECONDS = 5

# Kept out of the registry, which would refuse a second replica of a service in one process.
_GAUGES: list[Gauge] = []


class _OpenGauges(Collector):
    def collect(self) -> Iterable[Metric]:
        return [metric for each in [*_GAUGES] for metric in each.collect()]


REGISTRY.register(_OpenGauges())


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

    metric = Gauge(name, meaning, registry=None)
    metric.set_function(read_from_scraping_thread)
    _GAUGES.append(metric)
    try:
        yield
    finally:
        _GAUGES.remove(metric)
