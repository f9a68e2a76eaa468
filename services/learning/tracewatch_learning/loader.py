"""Loads the model, and the libraries that use it, when they are first needed."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracewatch_learning.workshop import Workshop

# Until then a failure is repeated from memory, so that callers do not start a download each.
RETRY_SECONDS = 3.0


class WorkshopLoader:
    def __init__(self, build: Callable[[], "Workshop"]) -> None:
        self._build = build
        self._loading: Future[Workshop] | None = None
        self._retry_at = float("inf")

    async def get(self) -> "Workshop":
        """Raises Unavailable, saying why, while the model cannot be had."""
        if self._loading is None or time.monotonic() >= self._retry_at:
            self._loading, self._retry_at = Future(), float("inf")
            self._loading.set_running_or_notify_cancel()  # So that no one caller can cancel it.
            # A daemon, so that a stalled download cannot keep the service from stopping.
            threading.Thread(target=self._load, args=[self._loading], daemon=True).start()
        return await asyncio.wrap_future(self._loading)

    async def close(self) -> None:
        if self._loading and self._loading.done() and not self._loading.exception():
            await self._loading.result().close()

    def _load(self, loading: "Future[Workshop]") -> None:
        try:
            loading.set_result(self._build())
        except Exception as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            loading.set_exception(error)
