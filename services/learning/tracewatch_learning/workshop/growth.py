"""A monitor whose agent had few traces learns again as more come, until it has seen enough."""

import asyncio
import time
from collections.abc import Iterable

from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_learning.feed import Positions
from tracewatch_learning.judging import ENOUGH_RETAINED, Features
from tracewatch_learning.registry import Agent, request_relearning
from tracewatch_learning.tables import Row
from tracewatch_learning.workshop.feature_store import FeatureStore
from tracewatch_learning.workshop.judge_store import JudgeStore

# No result is ever rescored, so a judge that is about to be replaced is worth waiting for.
WAIT_SECONDS = 20
POLL_SECONDS = 0.03
# An agent with more probably puts ids in its tools' names, and would be relearned on every trace.
MAX_TOOLS = 100


def next_relearning(traces_seen: int) -> int | None:
    if traces_seen >= ENOUGH_RETAINED:
        return None
    return min(max(2 * traces_seen, 1), ENOUGH_RETAINED)


def tools_to_remember(traces: Iterable[Features]) -> list[str] | None:
    tools = _tools_in(traces)
    return sorted(tools) if len(tools) <= MAX_TOOLS else None


class Growth:
    def __init__(
        self, database: Database, clock: Clock, features: FeatureStore, judges: JudgeStore
    ) -> None:
        self._database = database
        self._clock = clock
        self._features = features
        self._judges = judges

    async def relearn_if_outgrown(
        self, agent: Agent, monitors: list[Row], arrivals: Positions
    ) -> list[Row]:
        """The same monitors, once those that the arriving traces would teach have learned again."""
        growing = [monitor for monitor in monitors if monitor.relearn_at_traces is not None]
        if not growing:
            return monitors
        tools = _tools_in((await self._features.get(agent, arrivals)).values())
        traces = await self._features.count(agent, ENOUGH_RETAINED)
        outgrown = {m.id: m.judge_version for m in growing if _is_outgrown(m, traces, tools)}
        if not outgrown:
            return monitors
        async with self._database.write() as connection:
            for monitor_id in sorted(outgrown):
                await request_relearning(connection, monitor_id, self._clock())

        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            monitors = await self._judges.find_monitors(agent, [m.id for m in monitors])
            if all(m.error or m.judge_version != outgrown.get(m.id) for m in monitors):
                break
        return monitors


def _is_outgrown(monitor: Row, traces: int, tools: set[str]) -> bool:
    has_new_tool = monitor.tools_seen is not None and not tools.issubset(monitor.tools_seen)
    return has_new_tool or bool(traces >= monitor.relearn_at_traces)


def _tools_in(traces: Iterable[Features]) -> set[str]:
    return {event.tool for features in traces for event in features.events if event.tool}
