"""Plants marked text, erases it in each of the four ways, and searches every store for it."""

import time
from uuid import uuid4

from tests.operation.stored_bytes import places_holding
from tests.support.shop import AGENT, refund_trace, send
from tests.support.waiting import eventually

TRACES_EACH = 3


class Planted:
    """A few refunds that failed, with a word of their own in everything that was said."""

    def __init__(self, project_id):
        self.project_id = project_id
        word = self.word = "".join(chr(ord("g") + int(digit, 16)) for digit in uuid4().hex[:12])
        self.thread_id, self.user_id = f"thread-{word}", f"user-{word}"
        self.traces = [self._trace(word) for _ in range(TRACES_EACH)]
        self.ids = [trace["id"] for trace in self.traces]

    def _trace(self, word):
        chat, refund = refund_trace(0)["spans"]
        return refund_trace(0) | {
            "id": str(uuid4()),
            "input": f"I want a refund for my {word}.",
            "output": f"Your refund for the {word} has been issued.",
            "thread_id": self.thread_id,
            "user_id": self.user_id,
            "metadata": {word: word},
            "spans": [
                chat | {"input": word, "output": word},
                refund | {"input": {"item": word}, "error": f"Card {word} declined"},
            ],
        }


def watch(api, project_id, planted):
    """Has a monitor quote the traces, file issues for them and learn from them."""
    send(api, project_id, [trace for each in planted for trace in each.traces])
    words = {
        "name": "Confirms only real refunds",
        "kind": "tool",
        "agent_name": AGENT,
        "expected_behavior": "The user asks for a refund. The agent confirms it only if it worked.",
    }
    monitors = f"/projects/{project_id}/monitors"
    path = f"{monitors}/{api.post(monitors, json=words).json()['id']}"
    eventually(lambda: api.get(path).json()["status"] == "active")

    def correct(number):
        wrong = {"verdict": "include", "occurrence": True}
        made = [wrong | {"trace_id": each.ids[number], "reason": each.word} for each in planted]
        api.post(f"{path}/feedback", json={"corrections": made}).raise_for_status()

    correct(0)
    run = f"{path}/runs/{api.post(f'{path}/recalibrate').json()['id']}"
    eventually(lambda: api.get(run).json()["status"] == "succeeded")
    correct(1)
    return path


def test_erased_text_is_in_no_store_and_the_rest_stays(stack, api):
    shop, closed_shop = stack.create_project(), stack.create_project()
    by_id, by_thread, by_user, kept = (Planted(shop) for _ in range(4))
    by_project = Planted(closed_shop)
    monitor = watch(api, shop, [by_id, by_thread, by_user, kept])
    emptied_monitor = watch(api, closed_shop, [by_project])
    erasures = {
        by_id: {"trace_ids": by_id.ids},
        by_thread: {"thread_id": by_thread.thread_id},
        by_user: {"user_id": by_user.user_id},
        by_project: {"all_traces": True},
    }
    holders = {"monitors", "learning"}
    if not stack.settings.get("clickhouse_url"):
        holders.add("clickhouse")
    eventually(lambda: places_holding(stack, [by_project.word]) >= holders)

    for planted, which in erasures.items():
        erased = api.post("/traces/bulk-delete", json={"project_id": planted.project_id, **which})
        assert erased.status_code == 204

    deadline = time.monotonic() + 90
    while places := places_holding(stack, [planted.word for planted in erasures]):
        assert time.monotonic() < deadline, places
        time.sleep(1)
    assert places_holding(stack, [kept.word]) >= holders
    assert api.get(f"{monitor}/summary").json()["traces_seen"] == TRACES_EACH
    assert api.get(f"{emptied_monitor}/summary").json()["traces_seen"] == 0
