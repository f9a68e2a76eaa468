"""The learning service in this process, on a clock that tests set, reading real analytics."""

import asyncio
import threading
from functools import cache

import pytest

from tests.learning.service.harness import Harness
from tests.support.stack import MODEL_CACHE
from tracewatch_learning import loader, worker, workshop
from tracewatch_learning.workshop.material import Material

load_encoder_once = cache(workshop.load_encoder)


@pytest.fixture
async def stopped(settings, sqlite_stack, monkeypatch):
    """For tests that set the service's variables before they start it."""
    monkeypatch.setenv("TRACEWATCH_MODEL_CACHE_DIR", str(MODEL_CACHE))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setattr(workshop, "load_encoder", load_encoder_once)
    monkeypatch.setattr(worker, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(loader, "RETRY_SECONDS", 0)
    async with Harness(settings, sqlite_stack).opened() as harness:
        yield harness


@pytest.fixture
async def learning(stopped):
    await stopped.start()
    return stopped


class Gate:
    """Once closed, holds up whichever worker next learns a judge."""

    def __init__(self):
        self.error = None
        self._open = threading.Event()
        self._reached = threading.Event()
        self.open()

    def close(self):
        self._reached.clear()
        self._open.clear()

    def open(self):
        self._open.set()

    async def reached(self):
        assert await asyncio.to_thread(self._reached.wait, 60)

    def pass_through(self):
        self._reached.set()
        self._open.wait(60)
        if self.error:
            raise self.error


@pytest.fixture
def gate(stopped, monkeypatch):
    gate, learn = Gate(), Material.learn

    def gated(material):
        gate.pass_through()
        return learn(material)

    monkeypatch.setattr(Material, "learn", gated)
    yield gate
    gate.open()
