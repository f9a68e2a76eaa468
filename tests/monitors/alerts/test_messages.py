import html
import json
from datetime import UTC, datetime

from hypothesis import example, given
from hypothesis import strategies as st

from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.issues.v1.issues_pb2 import ISSUE_STATUS_OPEN, Issue
from tracewatch_monitors.alerts import messages

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


def issue(**fields):
    usual = {"name": "Refund failed", "monitor_name": "Refunds", "agent_name": "support"}
    return Issue(id="i", project_id="p", monitor_id="m", status=ISSUE_STATUS_OPEN, **usual | fields)


def for_slack(alert):
    return json.loads(alert.body_for(pb.DESTINATION_KIND_SLACK))


def lines_of(message):
    return [block["text"]["text"] for block in message["blocks"]]


@given(st.text(min_size=1))
@example("<!channel> <@U1> <https://evil.test|click> *bold* :fire: @here &lt;")
@example("&" * 5000)
def test_text_from_a_trace_or_a_user_stays_text_in_slack(text):
    named = issue(name=text, monitor_name=text, agent_name=text, reason=text)
    message = for_slack(messages.about_issue(pb.ALERT_EVENT_ISSUE_RESOLVED, named, NOON))

    assert message["text"] == "Issue resolved"
    for block in message["blocks"]:
        assert (block["text"]["type"], block["text"]["emoji"]) == ("plain_text", False)
        assert not set(block["text"]["text"]) & set("<>")
        assert 0 < len(block["text"]["text"]) <= 3000
    assert html.unescape(lines_of(message)[1])[:499] == text[:499]


def test_a_digest_names_the_largest_issues_and_counts_the_rest():
    found = [issue(name=f"Fault {size}", trace_count=size) for size in range(1, 151)]
    digest = messages.about_retained_issues(found, NOON)

    lines = lines_of(for_slack(digest))
    assert lines[:3] == [
        "150 issues found in earlier traces",
        "Monitor: Refunds · Agent: support",
        "150 traces: Fault 150",
    ]
    assert lines[-2:] == ["141 traces: Fault 141", "and 140 more"]
    body = json.loads(digest.body_for(pb.DESTINATION_KIND_WEBHOOK))
    assert (body["event"], body["issue_count"], len(body["issues"])) == ("issue.digest", 150, 100)
    assert body["timestamp"] == "2026-03-04T12:00:00Z"
