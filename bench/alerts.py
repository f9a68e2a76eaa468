"""How soon an alert arrives, and how fast a burst of them drains."""

import time
from itertools import cycle

from bench.harness import cpu_seconds, main, median_ms, report
from tests.monitors.alerts.receiver import Receiver, hang
from tests.monitors.alerts.shop import Shop
from tests.support.waiting import eventually

DESTINATIONS = 19


def run(bench):
    with (
        bench.running(alert_allowed_networks="127.0.0.1") as stack,
        Receiver() as receiver,
        Receiver(*[hang] * 100) as stuck,
    ):
        shop = Shop(stack.api, stack.create_project())
        shop.add_destination(receiver)
        monitor = shop.add_monitor()
        shop.send("issue_refund")
        issue = eventually(lambda: receiver.received)[0].json["issue"]
        statuses = cycle(["resolved", "open"])

        def wait_for(count):
            while len(receiver.received) < count:
                time.sleep(0.001)

        def change_and_hear():
            expected = len(receiver.received) + 1
            shop.update_issue(issue, status=next(statuses))
            wait_for(expected)

        report("From changing an issue to its webhook", median_ms(change_and_hear), "ms")
        shop.add_destination(stuck)
        report("The same beside a destination that hangs", median_ms(change_and_hear), "ms")

        for _ in range(DESTINATIONS - 1):
            shop.add_destination(receiver)
        new_issues = 500 if bench.large else 50
        messages = new_issues * DESTINATIONS
        expected = len(receiver.received) + messages
        service = stack.part("monitors").pid
        began, cpu_before = time.perf_counter(), cpu_seconds(service)
        shop.send(*(f"tool_{number}" for number in range(new_issues)))
        wait_for(expected)
        work = f"{new_issues} new issues to {DESTINATIONS} destinations"
        report(work, messages / (time.perf_counter() - began), "messages/s")
        report(work, 1000 * (cpu_seconds(service) - cpu_before) / messages, "CPU ms/message")

        def set_rate_alert():
            stack.api.put(f"{monitor}/rate-alert", json={"threshold": 0.5}).raise_for_status()

        report("Setting and checking a rate alert", median_ms(set_rate_alert), "ms")


if __name__ == "__main__":
    main(run)
