"""Work that goes on for as long as a service runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from tracewatch_common.errors import TimedOut, Unavailable

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.1
LONGEST_RETRY_SECONDS = 3.0
# Parts start and restart in any order, so a short outage is not worth a line in the log.
OUTAGE_LOGGED_AT_FAILURE = 8


class Wakeup:
    """Lets a waiting loop know that it has work. One given while the loop is busy is kept."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()

    async def wait(self, at_most_seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most_seconds):
                await self._event.wait()
        self._event.clear()


@asynccontextmanager
async def repeating(name: str, step: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Calls `step` again and again until the block ends. A step with nothing to do must wait."""
    task = asyncio.create_task(_repeat(name, step), name=name)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _repeat(name: str, step: Callable[[], Awaitable[object]]) -> None:
    failures = 0
    while True:
        try:
            await step()
        except (Unavailable, TimedOut) as outage:
            if failures == OUTAGE_LOGGED_AT_FAILURE:
                logger.warning("%s is waiting: %s", name, outage)
        except Exception:
            logger.exception("%s failed and will be tried again", name)
        else:
            failures = 0
            continue
        await asyncio.sleep(
            min(FIRST_RETRY_SECONDS * 2 ** min(failures, 10), LONGEST_RETRY_SECONDS)
        )
        failures += 1
