"""Phrasings that runs suggest. The caller of a change holds the monitor's lock."""

from uuid import uuid4

from sqlalchemy import ColumnElement, and_, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch.learning.v1.learning_pb2 import RunOutcome
from tracewatch.monitors.v1 import recalibration_pb2 as pb
from tracewatch_common.clock import to_timestamp
from tracewatch_common.errors import NotFound
from tracewatch_monitors.monitors.lifecycle import change_wording
from tracewatch_monitors.store import AnyRow, Write
from tracewatch_monitors.tables import suggestions

PHRASINGS = {
    "trace_phrasing": pb.PHRASING_TRACE_PHRASING,
    "issue_phrasing": pb.PHRASING_ISSUE_PHRASING,
}


async def offer_suggestions(write: Write, monitor: AnyRow, outcome: RunOutcome) -> None:
    """Each replaces the pending one for its phrasing, unless it is in use or was offered before."""
    for field in PHRASINGS:
        text = getattr(outcome, field)
        same_field = (suggestions.c.monitor_key == monitor.key) & (suggestions.c.field == field)
        offered = select(suggestions.c.id).where(same_field, suggestions.c.text == text)
        if not text or text == getattr(monitor, field) or await write.connection.scalar(offered):
            continue
        await write.connection.execute(
            delete(suggestions).where(same_field, ~suggestions.c.dismissed)
        )
        await write.connection.execute(
            insert(suggestions).values(
                id=str(uuid4()),
                monitor_key=monitor.key,
                field=field,
                text=text,
                run_id=outcome.run_id,
                created_at=write.now,
                dismissed=False,
            )
        )


async def pending_suggestions(connection: AsyncConnection, monitor: AnyRow) -> list[pb.Suggestion]:
    rows = await connection.execute(
        select(suggestions).where(_pending_for(monitor)).order_by(suggestions.c.field.desc())
    )
    return [
        pb.Suggestion(
            id=row.id,
            field=PHRASINGS[row.field],
            text=row.text,
            run_id=row.run_id,
            created_at=to_timestamp(row.created_at),
        )
        for row in rows
        if row.text != getattr(monitor, row.field)
    ]


async def accept_suggestion(write: Write, monitor: AnyRow, suggestion_id: str) -> AnyRow:
    suggestion = await _find_pending(write, monitor, suggestion_id)
    await write.connection.execute(delete(suggestions).where(suggestions.c.id == suggestion.id))
    return await change_wording(write, monitor, {suggestion.field: suggestion.text})


async def dismiss_suggestion(write: Write, monitor: AnyRow, suggestion_id: str) -> None:
    suggestion = await _find_pending(write, monitor, suggestion_id)
    await write.connection.execute(
        update(suggestions).where(suggestions.c.id == suggestion.id).values(dismissed=True)
    )


async def _find_pending(write: Write, monitor: AnyRow, suggestion_id: str) -> AnyRow:
    query = select(suggestions).where(_pending_for(monitor), suggestions.c.id == suggestion_id)
    if (suggestion := (await write.connection.execute(query)).first()) is None:
        raise NotFound("Suggestion not found")
    return suggestion


def _pending_for(monitor: AnyRow) -> ColumnElement[bool]:
    return and_(~suggestions.c.dismissed, suggestions.c.monitor_key == monitor.key)
