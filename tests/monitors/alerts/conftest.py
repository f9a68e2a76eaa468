import pytest

from tests.monitors.alerts.receiver import Receiver
from tests.monitors.alerts.workbench import MovableClock, Workbench
from tracewatch_monitors.store import open_store


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
async def bench(settings):
    async with open_store(settings, MovableClock()) as store:
        yield Workbench(store)
