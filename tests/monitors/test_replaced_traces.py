"""A trace that is deleted and stored again under its id, through the whole product."""

import signal

from tests.monitors.test_with_real_peers import BEHAVIOR, OTHER_QUESTIONS, REFUND, Shop
from tests.support.waiting import eventually

SIGNAL = {"name": "User asks for a refund", "kind": "signal"}


def replace(shop, trace_id, question, name="shop", **more):
    erasure = {"project_id": shop.project, "trace_ids": [trace_id], "forget_ids": True}
    shop.api.post("/traces/bulk-delete", json=erasure).raise_for_status()
    trace = {"id": trace_id, "name": name, "input": question, "output": "Done.", **more}
    shop.post("/traces/ingest", project_id=shop.project, trace=trace)
    where = {"project_id": shop.project, "otel_trace_id": trace_id}
    eventually(lambda: shop.get("/traces/ingest-status", **where)["status"] == "ready")


def seen(shop, monitor):
    return shop.get(f"{monitor}/summary")["traces_seen"]


def test_a_replacement_counts_once_in_place_of_the_original(stack):
    shop = Shop(stack)
    monitor = shop.monitor(**SIGNAL)
    gained, lost, moved = shop.others[0], *shop.refunds[:2]
    shop.correct(monitor, gained, "exclude")

    replace(shop, gained, REFUND)
    replace(shop, lost, OTHER_QUESTIONS[0])
    replace(shop, moved, REFUND, name="bank")

    eventually(lambda: shop.fit_ids(monitor) == {gained, shop.refunds[2]})
    assert seen(shop, monitor) == 8
    assert shop.get(f"{monitor}/feedback")["feedback"] == []


def test_a_monitor_that_reads_the_erasure_and_the_replacement_together_keeps_the_latter(stack):
    shop = Shop(stack)
    monitor = shop.monitor(**BEHAVIOR)
    call = {"type": "tool", "name": "issue_refund", "error": "The payment provider is away"}
    frozen = stack.part("monitors")
    frozen.send_signal(signal.SIGSTOP)
    try:
        replace(shop, shop.others[0], OTHER_QUESTIONS[1])
        replace(shop, shop.refunds[0], OTHER_QUESTIONS[0])
        replace(shop, shop.refunds[0], REFUND, spans=[call])
    finally:
        frozen.send_signal(signal.SIGCONT)

    (issue,) = eventually(lambda: shop.get(f"{monitor}/issues")["issues"])
    assert (issue["occurrence_count"], seen(shop, monitor)) == (1, 9)


def test_a_later_monitor_passes_the_erasure_without_losing_anyones_corrections(stack):
    shop = Shop(stack)
    first, replaced = shop.monitor(**SIGNAL), shop.others[0]
    replace(shop, replaced, REFUND)
    eventually(lambda: replaced in shop.fit_ids(first))
    shop.correct(first, replaced, "exclude")

    later = shop.monitor(**SIGNAL, examples=[{"trace_id": replaced, "verdict": "exclude"}])

    assert replaced not in shop.fit_ids(later)
    assert seen(shop, later) == 9
    assert shop.recalibrate(first) == "succeeded"
