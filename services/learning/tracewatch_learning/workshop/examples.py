"""Keeps the features of answered traces, which a monitor learns from long after they expire."""

from sqlalchemy import bindparam, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_common.database import Database, upsert
from tracewatch_learning.judging import Example, Features
from tracewatch_learning.registry import agent_of
from tracewatch_learning.tables import Row, examples, features
from tracewatch_learning.workshop.feature_store import FeatureStore, decode_features

# Against 1 for a user's answer.
TEACHER_WEIGHT = 0.5


async def remember_features(database: Database, store: FeatureStore, monitor: Row) -> None:
    """Gives features of the present edition to every example that lacks them."""
    lacking = select(examples.c.trace_id).where(
        examples.c.monitor_id == monitor.id, examples.c.edition.is_distinct_from(store.edition)
    )
    async with database.read() as connection:
        wanted = dict.fromkeys(await connection.scalars(lacking), 0)
    # One whose trace has gone keeps any older bytes, in case their model comes back.
    if found := await store.get(agent_of(monitor), wanted):
        async with database.write() as connection:
            await connection.execute(
                update(examples)
                .where(examples.c.monitor_id == monitor.id, examples.c.trace_id == bindparam("id"))
                .values(edition=store.edition, features=bindparam("data")),
                [{"id": trace_id, "data": found[trace_id].to_bytes()} for trace_id in found],
            )


async def remembered_features(
    database: Database, store: FeatureStore, monitor_id: str
) -> dict[str, Features]:
    """Also those of expired traces, which an earlier edition of the same format has read."""
    edition = examples.c.edition
    query = select(*examples.c["trace_id", "features"]).where(
        examples.c.monitor_id == monitor_id,
        (edition == store.format) | edition.startswith(f"{store.format}.", autoescape=True),
    )
    async with database.read() as connection:
        rows = await connection.execute(query)
    return await decode_features({row.trace_id: row.features for row in rows})


async def teacher_labels(
    connection: AsyncConnection, monitor_id: str, remembered: dict[str, Features]
) -> dict[str, Example]:
    labelled = await connection.execute(
        select(*examples.c["trace_id", "teacher_fits", "teacher_occurrence"]).where(
            examples.c.monitor_id == monitor_id, examples.c.teacher_fits.is_not(None)
        )
    )
    return {
        trace_id: Example(remembered[trace_id], fits, occurrence, TEACHER_WEIGHT)
        for trace_id, fits, occurrence in labelled
        if trace_id in remembered
    }


async def save_teacher_labels(
    connection: AsyncConnection, monitor: Row, labels: dict[str, Example], edition: str
) -> None:
    """Leaves out a trace that was erased while the teacher read it."""
    still_stored = select(features.c.trace_id).where(
        features.c.agent_key == monitor.agent_key,
        features.c.trace_id.in_(labels),
        features.c.edition == edition,
    )
    for trace_id in (await connection.scalars(still_stored)).all():
        label = labels[trace_id]
        values = {
            "teacher_fits": label.fits,
            "teacher_occurrence": label.occurrence,
            "edition": edition,
            "features": label.features.to_bytes(),
        }
        await connection.execute(
            upsert(connection, examples)
            .values(monitor_id=monitor.id, trace_id=trace_id, **values)
            .on_conflict_do_update(index_elements=examples.primary_key, set_=values)
        )
