"""From an ingested trace to a delivered alert, through the running product."""

import pytest
from standardwebhooks import Webhook

from tests.monitors.alerts.receiver import Receiver, answer
from tests.monitors.alerts.shop import BEHAVIOR, Shop
from tests.support.waiting import eventually

MARKERS = ["zebrawood", "quillfeather"]


@pytest.fixture
def shop(api, project):
    return Shop(api, project)


def nth(receiver, number):
    return eventually(lambda: receiver.received[number - 1 :])[0]


def test_an_issues_life_reaches_a_webhook_signed_and_in_order(shop, receiver):
    destination = shop.add_destination(receiver)
    shop.add_monitor()
    shop.send("issue_refund")
    issue = nth(receiver, 1).json["issue"]
    assert issue.items() <= shop.api.get(f"/issues/{issue['id']}").json().items()

    shop.update_issue(issue, status="in_progress", flagged=True)
    shop.update_issue(issue, status="resolved", reason="Fixed")
    shop.send("issue_refund")
    nth(receiver, 3)
    shop.update_issue(issue, status="dismissed")
    nth(receiver, 4)

    verifier = Webhook(destination["signing_secret"])
    bodies = [verifier.verify(request.body, request.headers) for request in receiver.received]
    assert [(body["event"], body["issue"]["status"]) for body in bodies] == [
        ("issue.created", "open"),
        ("issue.resolved", "resolved"),
        ("issue.reopened", "open"),
        ("issue.dismissed", "dismissed"),
    ]
    assert list(bodies[0]) == ["event", "timestamp", "projectId", "issue"]
    assert bodies[0]["projectId"] == shop.project
    assert len(shop.log(destination)) == 4


def test_retained_traces_send_one_digest_and_later_ones_a_message_each(shop, receiver):
    destination = shop.add_destination(receiver, events=["issue.created"])
    shop.send("issue_refund", "issue_refund", "cancel_order", "send_email")
    shop.add_monitor()
    shop.send("book_flight")
    nth(receiver, 2)

    assert [each["event"] for each in shop.log(destination)] == ["issue.digest", "issue.created"]
    assert [issue["trace_count"] for issue in nth(receiver, 1).json["issues"]] == [2, 1, 1]


def test_a_slack_message_is_retried_and_then_counted_once(shop, receiver):
    receiver.answers = [answer(503)]
    destination = shop.add_destination(receiver, "slack")
    shop.add_monitor()
    shop.send("<!channel>")

    assert eventually(lambda: shop.count_events("issue.slack_sent")) == 1
    (delivery,) = shop.log(destination)
    assert [attempt["response_status"] for attempt in delivery["attempts"]] == [503, 200]
    assert b"&lt;!channel&gt;" in nth(receiver, 2).body
    assert b"<" not in nth(receiver, 2).body


def test_a_waiting_message_survives_a_kill(stack, shop, receiver):
    receiver.answers = [answer(503)]
    destination = shop.add_destination(receiver)
    shop.add_monitor()
    shop.send("issue_refund")
    eventually(lambda: any(delivery["attempts"] for delivery in shop.log(destination)))
    stack.part("monitors").kill()

    first, second = nth(receiver, 1), nth(receiver, 2)
    stack.wait_until_ready()
    assert (second.headers["webhook-id"], second.body) == (first.headers["webhook-id"], first.body)


def test_a_signals_rate_alert_triggers_and_recovers(shop, receiver):
    shop.add_destination(receiver)
    monitor = shop.add_monitor(template="tool_failure")
    route = f"{monitor}/rate-alert"
    assert shop.api.get(route).status_code == 404
    rule = {"threshold": 0.5, "min_traces": 2}
    assert shop.api.put(route, json=rule).json() == {
        **rule,
        "monitor_id": monitor.rpartition("/")[2],
        "direction": "above",
        "rate_of": "fits",
        "window_minutes": 60,
        "cooldown_minutes": 60,
        "firing": False,
        "last_triggered_at": None,
        "rate": None,
        "traces_seen": 0,
    }

    shop.send("issue_refund", "issue_refund")
    nth(receiver, 1)
    assert shop.api.get(route).json()["firing"]
    shop.send("issue_refund", "issue_refund", failing=False)
    assert nth(receiver, 2).json["rate_alert"]["rate"] == 0.5
    assert receiver.events == ["rate.triggered", "rate.recovered"]

    assert shop.api.delete(route).status_code == 204
    assert shop.api.get(route).json() == {"detail": "The monitor has no rate alert"}


def test_a_rate_alert_that_makes_no_sense_is_refused(stack, shop):
    monitor = shop.add_monitor(template="tool_failure")
    for rule, cause in [
        ({}, "threshold is required"),
        ({"threshold": 5}, "threshold must be a share"),
        ({"threshold": 1}, "never be passed"),
        ({"threshold": 0, "direction": "below"}, "never be passed"),
        ({"threshold": 0, "window_minutes": 0}, "window_minutes must be from 1 to 10,080"),
        ({"threshold": 0, "min_traces": 0}, "min_traces must be from 1"),
        ({"threshold": 0, "cooldown_minutes": -1}, "cooldown_minutes must be from 0"),
        ({"threshold": 0, "rate_of": "occurrences"}, "signal"),
    ]:
        response = shop.api.put(f"{monitor}/rate-alert", json=rule)
        assert (response.status_code, cause in response.text) == (400, True), rule

    foreign = monitor.replace(shop.project, stack.create_project())
    assert shop.api.put(f"{foreign}/rate-alert", json={"threshold": 0}).status_code == 404


def test_a_monitors_words_are_in_no_alert(stack, shop, receiver):
    with Receiver() as slack:
        shop.add_destination(receiver)
        shop.add_destination(slack, "slack")
        shop.send("issue_refund")
        monitor = shop.add_monitor(
            kind="tool",
            expected_behavior=f"{BEHAVIOR} {MARKERS[0]}",
            seed_hint=f"I want a refund. {MARKERS[1]}",
        )
        shop.send("cancel_order")
        issue = nth(receiver, 2).json["issue"]
        for status in ("resolved", "open", "dismissed"):
            shop.update_issue(issue, status=status)
        shop.api.put(f"{monitor}/rate-alert", json={"threshold": 0.6, "min_traces": 1})
        eventually(lambda: "rate.triggered" in receiver.events)
        shop.api.put(
            f"{monitor}/rate-alert", json={"threshold": 0.1, "direction": "below", "min_traces": 1}
        )
        nth(receiver, 7)
        nth(slack, 7)

    assert len(set(receiver.events)) == 7
    said = [f"{each.headers} {each.body}" for each in receiver.received + slack.received]
    assert [marker for marker in MARKERS if marker in " ".join([*said, stack.log]).lower()] == []
