"""The review queue: the traces that would teach a monitor most, and some drawn at random."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from sqlalchemy import delete, select

from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch_common.database import Database, upsert
from tracewatch_learning.corrections import corrected_traces
from tracewatch_learning.judging import MAX_RETAINED, Features, assess, choose_for_review
from tracewatch_learning.registry import agent_of, find_monitor
from tracewatch_learning.tables import Row, draws, examples
from tracewatch_learning.workshop.examples import remembered_features
from tracewatch_learning.workshop.feature_store import FeatureStore
from tracewatch_learning.workshop.judge_store import JudgeStore, Published
from tracewatch_learning.workshop.verdicts import explained_verdicts

# A drawn trace teaches less than a chosen one, so only one place in this many goes to a draw.
DRAW_EVERY = 5


@dataclass(frozen=True, slots=True)
class Queue:
    trace_ids: list[str]
    drawn: dict[str, bool]  # Whether the judge takes each for a fit.
    fit_share: float


class Reviewer:
    def __init__(self, database: Database, features: FeatureStore, judges: JudgeStore) -> None:
        self._database = database
        self._features = features
        self._judges = judges

    async def choose(self, monitor: Row, limit: int) -> list[Verdict]:
        loaded = await self._judges.load([monitor])
        if not loaded:
            return []
        (published,), agent = loaded, agent_of(monitor)
        sample = await self._features.sample(agent, MAX_RETAINED)
        remembered = await remembered_features(self._database, self._features, monitor.id)
        async with self._database.read() as connection:
            corrected = await corrected_traces(connection, monitor.id)
        candidates = {id_: features for id_, features in sample.items() if id_ not in corrected}
        if not candidates:
            return []
        reviewed = [features for id_, features in remembered.items() if id_ in corrected]
        queue = await asyncio.to_thread(
            plan_queue, published, candidates, reviewed, answers=len(corrected), limit=limit
        )
        await self._record_draws(published, queue)
        return await explained_verdicts(self._features, agent, published.judge, queue.trace_ids)

    async def _record_draws(self, published: Published, queue: Queue) -> None:
        monitor_id = published.monitor_id
        ever_answered = select(examples.c.trace_id).where(examples.c.monitor_id == monitor_id)
        async with self._database.write() as connection:
            await find_monitor(connection, monitor_id, lock=True)
            # If one of these were answered later, it would be by choice and no longer by chance.
            await connection.execute(
                delete(draws).where(
                    draws.c.monitor_id == monitor_id,
                    draws.c.judge_version < published.version,
                    draws.c.trace_id.not_in(ever_answered),
                )
            )
            # The judge may have learned from an answer that was undone since.
            known = set(
                await connection.scalars(ever_answered.where(examples.c.trace_id.in_(queue.drawn)))
            )
            rows = [
                {
                    "monitor_id": monitor_id,
                    "trace_id": trace_id,
                    "judge_version": published.version,
                    "judged_fit": judged_fit,
                    "fit_share": queue.fit_share,
                }
                for trace_id, judged_fit in queue.drawn.items()
                if trace_id not in known
            ]
            if rows:
                await connection.execute(upsert(connection, draws).on_conflict_do_nothing(), rows)


def plan_queue(
    published: Published,
    candidates: dict[str, Features],
    reviewed: Sequence[Features],
    *,
    answers: int,
    limit: int,
) -> Queue:
    """Places are counted from the first answer, so short pages get their share of draws too."""
    (verdicts,) = assess([published.judge], list(candidates.values()))
    fits = {trace_id: verdict.fits for trace_id, verdict in zip(candidates, verdicts, strict=True)}
    size = min(limit, len(candidates))
    places = [place for place in range(size) if (answers + place + 1) % DRAW_EVERY == 0]
    fit_first = answers // DRAW_EVERY % 2 == 0
    drawn = _draw(published.monitor_id, fits, len(places), fit_first=fit_first)

    others = [trace_id for trace_id in candidates if trace_id not in drawn]
    chosen = choose_for_review(
        published.judge, [candidates[id_] for id_ in others], size - len(drawn), reviewed
    )
    trace_ids = [others[position] for position in chosen]
    for place, trace_id in zip(places, drawn, strict=True):
        trace_ids.insert(place, trace_id)
    return Queue(trace_ids, {id_: fits[id_] for id_ in drawn}, sum(fits.values()) / len(fits))


def _draw(monitor_id: str, fits: dict[str, bool], count: int, *, fit_first: bool) -> list[str]:
    """Fits and other traces in turn. Shuffling by a hash keeps a draw in place until answered."""
    shuffled = sorted(fits, key=lambda id_: hashlib.sha256(f"{monitor_id}/{id_}".encode()).digest())
    groups = ([id_ for id_ in shuffled if fits[id_] == fit] for fit in (fit_first, not fit_first))
    in_turn = (trace_id for pair in zip_longest(*groups) for trace_id in pair if trace_id)
    return list(islice(in_turn, count))
