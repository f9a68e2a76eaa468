"""Puts the learning service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tracewatch_common.clock import Clock, utc_now
from tracewatch_common.serving import open_access_control, serving
from tracewatch_common.settings import Settings


@asynccontextmanager
async def running(settings: Settings, clock: Clock = utc_now) -> AsyncIterator[None]:
    async with (
        open_access_control(settings) as access,
        serving(settings, "learning", access, lambda server: None),
    ):
        yield
