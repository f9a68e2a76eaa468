"""Tells Prometheus whether loading keeps up. Every replica reports on the whole inbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, func, select

from tracewatch_analytics.storage.stores import Stores
from tracewatch_analytics.storage.tables import ledger
from tracewatch_common.metrics import gauge


@contextmanager
def inbox_gauges(stores: Stores) -> Iterator[None]:
    async def of_waiting(measure: ColumnElement[Any]) -> float:
        # An erasure is due at 0.
        waiting = select(measure).select_from(ledger).where(ledger.c.due_at > 0)
        async with stores.database.read() as connection:
            return float(await connection.scalar(waiting) or 0)

    async def longest_wait() -> float:
        first_due_at = await of_waiting(func.min(ledger.c.due_at))
        return first_due_at and max(0, stores.now() - first_due_at) / 1e6

    traces, size = (
        partial(of_waiting, func.count()),
        partial(of_waiting, func.sum(ledger.c.waiting_size)),
    )
    with (
        gauge("tracewatch_inbox_traces", "Traces that are acknowledged and not yet loaded", traces),
        gauge("tracewatch_inbox_bytes", "The size of what they have waiting", size),
        gauge("tracewatch_loading_lag_seconds", "The longest wait of a complete one", longest_wait),
    ):
        yield
