import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.clickhouse import EMBEDDED
from tests.support.shop import send
from tests.support.stack import Stack
from tests.support.waiting import eventually

DAY = ("2026-03-01T00:00:00Z", "2026-03-02T00:00:00Z")
STEPS = [{"name": "chat", "type": "generation"}, {"name": "pay", "type": "tool", "error": "no"}]
EVENTS = ("trace.processed", "generation.completed", "tool.called", "span.errored")


def batch(number):
    return [
        {"id": f"{number}-{n}", "name": "a", "started_at": DAY[0], "spans": STEPS}
        for n in range(20)
    ]


def send_until_refused(traces, numbers, acknowledged):
    """Gives the batch that got no acknowledgement."""
    with suppress(httpx.TransportError):
        for number in numbers:
            if traces.post_batch(batch(number)).status_code != 201:
                break
            acknowledged.append(number)
    return number


def test_every_acknowledged_trace_counts_once_after_kills(stack, traces):
    pauses = random.Random(1)
    numbers, acknowledged = itertools.count(), []
    with ThreadPoolExecutor(1) as sender:
        for _ in range(2):
            before = 20 * len(acknowledged)
            sending = sender.submit(send_until_refused, traces, numbers, acknowledged)
            eventually(lambda before=before: traces.list()["total"] > before)
            time.sleep(pauses.uniform(0.1, 0.5))
            stack.part("analytics").kill()
            unanswered = sending.result()
            stack.wait_until_ready()
            assert traces.post_batch(batch(unanswered)).status_code == 201
            acknowledged.append(unanswered)

    traces.store({"id": "last", "name": "a"})
    for event in EVENTS:
        assert traces.rows(event, *DAY) == [{"n": 20 * len(acknowledged)}], event


def test_an_insert_that_a_kill_cut_short_leaves_no_text_behind(tmp_path, monkeypatch):
    (elsewhere := tmp_path / "system").mkdir()
    monkeypatch.setenv("TMPDIR", str(elsewhere))
    stack = Stack(tmp_path, **EMBEDDED)
    (left := stack.data_dir / "inserts.tmp" / "cut-short.raw").parent.mkdir(parents=True)
    left.write_text("A trace")

    with stack:
        untouched = elsewhere.stat().st_mtime_ns
        send(stack.api, stack.create_project(), batch(0))
        assert (elsewhere.stat().st_mtime_ns, left.exists()) == (untouched, False)
