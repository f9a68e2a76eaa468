"""Decides, against the ledger, what is new, and puts that in the inbox."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_analytics.settings import TraceSettings
from tracewatch_analytics.storage.bulk import chunks
from tracewatch_analytics.storage.tables import TraceState, inbox, ledger
from tracewatch_analytics.traces.trace import MAX_SPANS, Trace, encode_document
from tracewatch_common.access.callers import Caller
from tracewatch_common.bulk import Bulk
from tracewatch_common.clock import to_microseconds

# The loader holds all of a trace in memory, however many requests brought it.
MAX_TRACE_MIB = 128

Key = tuple[str, str]
LedgerRow = dict[str, Any]


class Outcome(Enum):
    ACCEPTED = auto()
    DUPLICATE = auto()
    TRACE_FULL = auto()


class Recount(NamedTuple):
    """What a trace holds, without its repeats."""

    span_count: int
    size: int


@dataclass(frozen=True, slots=True)
class Arrival:
    """A native trace, or the spans that one request holds of an OpenTelemetry trace."""

    trace_id: str
    state: TraceState
    span_count: int
    # Its spans and log records.
    record_count: int
    document: bytes
    # Set once the arrival is known to fit. It counts the whole trace, with the arrival.
    recount: Recount | None = None

    @classmethod
    def of(cls, trace: Trace, state: TraceState) -> "Arrival":
        records = len(trace.spans) + len(trace.logs)
        return cls(trace.id, state, len(trace.spans), records, encode_document(trace))


@dataclass(frozen=True, slots=True)
class Delivery:
    project_id: str
    sender: Caller
    arrivals: Sequence[Arrival]


async def record_deliveries(
    connection: AsyncConnection,
    deliveries: Sequence[Delivery],
    settings: TraceSettings,
    now: datetime,
) -> list[list[Outcome]]:
    """Gives the outcome of each arrival of each delivery."""
    rules = _Rules(settings, now)
    opened = await _open_rows(connection, deliveries, rules)
    continued = await _lock_rows(connection, _continued_keys(deliveries, opened))
    outcomes: list[list[Outcome]] = []
    accepted = []
    for delivery in deliveries:
        outcomes.append([])
        sender = delivery.sender
        for arrival in delivery.arrivals:
            key = (delivery.project_id, arrival.trace_id)
            if opened.get(key) is arrival:
                outcome = Outcome.ACCEPTED
            else:
                outcome = rules.continue_trace(continued.get(key), arrival)
            outcomes[-1].append(outcome)
            if outcome is Outcome.ACCEPTED:
                accepted.append((*key, sender.api_key_id, sender.surface, arrival.document))
    if continued:
        await connection.execute(_UPDATE_LEDGER, list(continued.values()))
    await _add_to_inbox(connection, accepted)
    return outcomes


class _Rules:
    def __init__(self, settings: TraceSettings, now: datetime) -> None:
        self._now = to_microseconds(now)
        self._content_cutoff = settings.content_cutoff(now)
        self._due_at = {
            TraceState.WHOLE: self._now,
            TraceState.ROOTED: self._now + int(settings.trace_quiet_seconds * 1e6),
            TraceState.ROOTLESS: self._now + int(settings.rootless_trace_quiet_seconds * 1e6),
        }

    def open_trace(self, project_id: str, arrival: Arrival) -> LedgerRow:
        return {
            "project_id": project_id,
            "trace_id": arrival.trace_id,
            "received_at": self._now,
            "state": arrival.state.value,
            "span_count": arrival.span_count,
            "size": len(arrival.document),
            "waiting_size": len(arrival.document),
            "due_at": self._due_at[arrival.state],
        }

    def continue_trace(self, row: LedgerRow | None, arrival: Arrival) -> Outcome:
        """Once a trace's content has expired, a late span cannot be told from a repeated one."""
        if (
            row is None
            or arrival.state is TraceState.WHOLE
            or row["state"] in (TraceState.WHOLE, TraceState.ERASED)
            or row["received_at"] <= self._content_cutoff
        ):
            return Outcome.DUPLICATE
        size = len(arrival.document)
        span_count, total = arrival.recount or (
            row["span_count"] + arrival.span_count,
            row["size"] + size,
        )
        # The loader reads all that waits, so repeats must not pile up without bound either.
        is_too_large = max(total, row["waiting_size"] + size) > MAX_TRACE_MIB << 20
        if not arrival.recount and (span_count > MAX_SPANS or is_too_large):
            return Outcome.TRACE_FULL
        row["span_count"], row["size"] = span_count, total
        row["waiting_size"] += size
        if arrival.state is TraceState.ROOTED:
            row["state"] = TraceState.ROOTED.value
        awaits_root = row["state"] == TraceState.ROOTLESS and row["position"] is None
        row["due_at"] = self._due_at[TraceState.ROOTLESS if awaits_root else TraceState.ROOTED]
        return Outcome.ACCEPTED


async def _open_rows(
    connection: AsyncConnection, deliveries: Sequence[Delivery], rules: _Rules
) -> dict[Key, Arrival]:
    """Enters unknown traces in the ledger, and gives the arrival that opened each."""
    firsts: dict[Key, Arrival] = {}
    for delivery in deliveries:
        for arrival in delivery.arrivals:
            firsts.setdefault((delivery.project_id, arrival.trace_id), arrival)
    # Replicas that lock rows in one order cannot deadlock.
    rows = [rules.open_trace(key[0], firsts[key]) for key in sorted(firsts)]
    opened = await connection.execute(_OPEN_ROWS[connection.dialect.name], rows)
    return {(project, trace): firsts[project, trace] for project, trace in opened.all()}


def _continued_keys(
    deliveries: Sequence[Delivery], opened: dict[Key, Arrival]
) -> dict[str, set[str]]:
    by_project: dict[str, set[str]] = {}
    for delivery in deliveries:
        by_project.setdefault(delivery.project_id, set()).update(
            arrival.trace_id
            for arrival in delivery.arrivals
            if arrival.state is not TraceState.WHOLE
            and opened.get((delivery.project_id, arrival.trace_id)) is not arrival
        )
    return by_project


async def _lock_rows(
    connection: AsyncConnection, trace_ids: dict[str, set[str]]
) -> dict[Key, LedgerRow]:
    rows = {}
    for project_id in sorted(trace_ids):
        for some in chunks(sorted(trace_ids[project_id])):
            query = (
                select(*_LOCKED_COLUMNS)
                .where(ledger.c.project_id == project_id, ledger.c.trace_id.in_(some))
                .order_by(ledger.c.trace_id)
                .with_for_update()
            )
            for row in await connection.execute(query):
                rows[project_id, row.of_trace] = row._asdict()
    return rows


_KEY = ledger.c.project_id, ledger.c.trace_id
_OPEN_ROWS = {
    "postgresql": postgresql.insert(ledger).on_conflict_do_nothing().returning(*_KEY),
    "sqlite": sqlite.insert(ledger).on_conflict_do_nothing().returning(*_KEY),
}
_add_to_inbox = Bulk(
    lambda _: insert(inbox).inline(),
    ("project_id", "trace_id", "api_key_id", "surface", "document"),
)
_LOCKED_COLUMNS = (
    ledger.c.project_id.label("of_project"),
    ledger.c.trace_id.label("of_trace"),
    *ledger.c["received_at", "state", "span_count", "size", "waiting_size", "due_at", "position"],
)
_UPDATE_LEDGER = update(ledger).where(
    ledger.c.project_id == bindparam("of_project"), ledger.c.trace_id == bindparam("of_trace")
)
