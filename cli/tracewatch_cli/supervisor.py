"""Keeps the four parts running as child processes, and stops them together."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from tracewatch_cli.part import READY, Part
from tracewatch_common.errors import SetupError

logger = logging.getLogger(__name__)

FIRST_RESTART_SECONDS = 0.2
LONGEST_RESTART_SECONDS = 10.0
STOP_SECONDS = 15.0


class Child:
    """One part's process. Its first line of output says that it is ready, or why it is not."""

    def __init__(self, part: Part, environment: Mapping[str, str], lock: int) -> None:
        self._part = part
        self._environment = environment
        self._lock = lock
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        """Returns when the part is serving, or raises the reason why it is not."""
        process = self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "tracewatch_cli.part", self._part),
            env=self._environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            pass_fds=[self._lock],
        )
        assert process.stdout is not None
        report = (await process.stdout.readline()).decode().strip()
        if report != READY:
            status = await process.wait()
            raise SetupError(report or f"The {self._part} part ended with status {status}")

    async def keep_alive(self) -> None:
        while self._process:
            status = await self._process.wait()
            pause = FIRST_RESTART_SECONDS
            # Ctrl-C reaches the children too; this pause lets it cancel us before we restart one.
            await asyncio.sleep(pause)
            logger.warning("The %s part ended with status %s; restarting it", self._part, status)
            while not await self._restart():
                pause = min(2 * pause, LONGEST_RESTART_SECONDS)
                await asyncio.sleep(pause)

    async def stop(self) -> None:
        if self._process is None or self._process.returncode is not None:
            return
        with suppress(ProcessLookupError):
            self._process.terminate()
        try:
            await asyncio.wait_for(self._process.wait(), STOP_SECONDS)
        except TimeoutError:
            self._process.kill()
            await self._process.wait()

    async def _restart(self) -> bool:
        try:
            await self.start()
        except SetupError as error:
            logger.error("%s", error)
            return False
        return True


@asynccontextmanager
async def supervising(environment: Mapping[str, str], lock: int) -> AsyncIterator[None]:
    """Enters once every part is serving. One that dies after that is restarted."""
    children = {part: Child(part, environment, lock) for part in Part}
    tasks = [asyncio.create_task(child.start()) for child in children.values()]
    try:
        await asyncio.gather(*tasks)
        tasks = [asyncio.create_task(child.keep_alive()) for child in children.values()]
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        # The gateway goes first, so that the requests it has taken still find their service.
        await children.pop(Part.GATEWAY).stop()
        await asyncio.gather(*(child.stop() for child in children.values()))
