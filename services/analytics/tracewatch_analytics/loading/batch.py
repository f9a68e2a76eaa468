"""The traces that are due, and what loading them changes."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_analytics.loading.rows import Origin, Rows, TraceRow
from tracewatch_analytics.otlp.merging import merge
from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.storage.tables import TraceState, inbox, ledger
from tracewatch_analytics.traces.opening import decode_current
from tracewatch_analytics.traces.trace import encode_document

logger = logging.getLogger(__name__)

MAX_BATCH_TRACES = 4000
# A larger trace makes a batch of its own.
MAX_BATCH_BYTES = 16 * 1024 * 1024


class Piece(NamedTuple):
    """A row of the inbox."""

    id: int
    api_key_id: str
    surface: str
    document: bytes


@dataclass(slots=True)
class Item:
    """One trace of a batch: its row of the ledger as it was read, and then what became of it."""

    project_id: str
    trace_id: str
    received_at: int
    state: int
    size: int
    waiting_size: int
    span_count: int
    old_position: int | None
    old_agent: str | None
    pieces: list[Piece] = field(default_factory=list)

    # The one before it is free for telling an agent that the trace is no longer its own.
    position: int = 0
    # None when there is no new version to store.
    row: TraceRow | None = None
    set_aside: bool = False

    @property
    def is_erased(self) -> bool:
        return self.state == TraceState.ERASED

    @property
    def to_read(self) -> int:
        return max(self.size, self.waiting_size)

    @property
    def replaced_position(self) -> int | None:
        return self.old_position if self.row or self.is_erased else None


async def read_due(connection: AsyncConnection, now: int, head: int) -> list[Item]:
    """Each project's traces that have waited longest, in turns, numbered from `head` on."""
    candidates = (await _due_in_turns(connection, now))[:MAX_BATCH_TRACES]
    # An erased trace's stored document is not read.
    sizes = accumulate(item.waiting_size if item.is_erased else item.to_read for item in candidates)
    items = candidates[: max(1, sum(size <= MAX_BATCH_BYTES for size in sizes))]
    for item in items:
        head = item.position = head + (2 if item.old_position else 1)
    if items:
        await _read_pieces(connection, items)
    return items


def build_rows(items: Sequence[Item], stored: Mapping[int, bytes], prices: PriceBook) -> Rows:
    """`stored` holds the documents of the items' old positions."""
    rows = Rows()
    for item in items:
        try:
            if not item.is_erased:
                _add_version(rows, item, stored.get(item.old_position or 0), prices)
        except Exception as error:
            item.set_aside = True
            logger.error(
                "Trace %r of project %s cannot be loaded (%s), and is set aside",
                item.trace_id,
                item.project_id,
                type(error).__name__,
            )
    return rows


async def _due_in_turns(connection: AsyncConnection, now: int) -> list[Item]:
    """Looks past a backlog, so that no other project waits behind it."""
    due = (
        select(
            *ledger.c["project_id", "trace_id", "received_at", "state", "size", "waiting_size"],
            *ledger.c["span_count", "position", "agent_name"],
        )
        .where(ledger.c.due_at <= now)
        .order_by(ledger.c.due_at)
        .limit(MAX_BATCH_TRACES)
    )
    by_project: dict[str, list[Item]] = {}
    while True:
        of_others = due.where(ledger.c.project_id.not_in(list(by_project)))
        rows = (await connection.execute(of_others)).all()
        for row in rows:
            by_project.setdefault(row.project_id, []).append(Item(*row))
        if len(rows) < MAX_BATCH_TRACES:
            return [item for turn in zip_longest(*by_project.values()) for item in turn if item]


async def _read_pieces(connection: AsyncConnection, items: Sequence[Item]) -> None:
    by_key = {(item.project_id, item.trace_id): item for item in items}
    query = select(*inbox.c["project_id", "trace_id", *Piece._fields]).where(
        inbox.c.trace_id.in_([item.trace_id for item in items])
    )
    for project_id, trace_id, *piece in (await connection.execute(query)).all():
        if item := by_key.get((project_id, trace_id)):
            item.pieces.append(Piece(*piece))


def _add_version(rows: Rows, item: Item, stored: bytes | None, prices: PriceBook) -> None:
    if item.old_position and stored is None:
        return  # Its content expired while these spans waited.
    item.pieces.sort()
    documents = [*filter(None, [stored]), *[piece.document for piece in item.pieces]]
    parts = [decode_current(document) for document in documents]
    trace, document = parts[0], documents[0]
    if len(parts) > 1:
        trace = merge(parts)
        document = encode_document(trace)
        item.span_count, item.size = len(trace.spans), len(document)
        if stored and (trace.spans, trace.logs) == (parts[0].spans, parts[0].logs):
            return
    sender = item.pieces[-1]
    origin = Origin(
        item.project_id, item.position, item.received_at // 10**6, sender.api_key_id, sender.surface
    )
    item.row = rows.add(trace, document, origin, prices)
