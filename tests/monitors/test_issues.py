from datetime import timedelta

import pytest

from tests.monitors.rig import NOON
from tests.support.waiting import eventually
from tracewatch.analytics.v1.events_pb2 import EVENT_KIND_ISSUE_CREATED, EVENT_KIND_ISSUE_RESOLVED
from tracewatch_common.clock import utc_now

DAY = timedelta(days=1)


@pytest.fixture
def monitor(scene):
    scene.ingest("wrong")
    return scene.behavior().settled()


@pytest.fixture
def issue(monitor):
    return f"/issues/{monitor.issues()['lookup failed']['id']}"


def test_occurrences_are_grouped_by_how_they_went_wrong(scene, monitor, issue):
    (latest,) = scene.ingest("wrong", started_at=NOON + DAY)
    scene.ingest("wrong", fault="refund", started_at=NOON - DAY)
    monitor.settled()

    page = scene.api.get("/issues", params={"project_id": scene.project, "limit": 1}).json()
    occurrences = scene.api.get(f"{issue}/occurrences", params={"limit": 1}).json()

    assert page == {
        "issues": [scene.api.get(issue).json()],
        "total": 2,
        "limit": 1,
        "offset": 0,
        "has_more": True,
    }
    assert {
        "monitor_id": monitor.id,
        "agent_name": "support",
        "name": "lookup failed",
        "status": "open",
        "flagged": False,
        "first_seen_at": "2026-03-10T12:00:00Z",
        "last_seen_at": "2026-03-11T12:00:00Z",
        "occurrence_count": 2,
        "trace_count": 2,
    }.items() <= page["issues"][0].items()
    assert (occurrences["total"], occurrences["has_more"]) == (2, True)
    assert {
        "trace_id": latest,
        "title": f"lookup failed in {latest}",
        "evidence_span_ids": ["call"],
        "citations": [{"span_id": "call", "quote": f"words of {latest}"}],
    }.items() <= occurrences["occurrences"][0].items()


def test_an_excluded_trace_no_longer_dates_its_issue(scene, monitor, issue):
    (latest,) = scene.ingest("wrong", started_at=NOON + DAY)

    monitor.settled().correct(latest, "exclude")

    assert scene.api.get(issue).json()["last_seen_at"] == "2026-03-10T12:00:00Z"
    listed = scene.api.get(f"{issue}/occurrences").json()["occurrences"]
    assert [occurrence["trace_id"] for occurrence in listed] == ["t1"]


def test_lists_filter_by_status_and_page(scene, monitor, issue):
    scene.ingest("wrong", fault="refund")
    scene.api.patch(issue, json={"status": "dismissed", "reason": "noise", "detail": "Known"})

    first = monitor.settled().get("/issues", limit=1)
    dismissed = scene.api.get(
        "/issues", params={"project_id": scene.project, "status": "dismissed"}
    )

    assert list(monitor.issues(status="open")) == ["refund failed"]
    assert list(monitor.issues(cursor=first["next_cursor"])) == ["lookup failed"]
    (found,) = dismissed.json()["issues"]
    assert (found["reason"], found["detail"], dismissed.json()["total"]) == ("noise", "Known", 1)


def test_only_a_trace_that_started_after_the_fix_reopens_an_issue(scene, monitor, issue):
    scene.api.patch(issue, json={"status": "resolved"})

    scene.ingest("wrong", started_at=utc_now() - timedelta(minutes=1))
    assert monitor.settled().issues()["lookup failed"]["status"] == "resolved"

    scene.ingest("wrong", "wrong", started_at=utc_now())
    assert monitor.settled().issues()["lookup failed"]["status"] == "open"
    eventually(
        lambda: scene.issue_events() == ["issue.created", "issue.resolved", "issue.reopened"]
    )


def test_no_trace_reopens_a_dismissed_issue(scene, monitor, issue):
    scene.api.patch(issue, json={"status": "dismissed"})

    scene.ingest("wrong", started_at=utc_now())

    found = monitor.settled().issues()["lookup failed"]
    assert (found["status"], found["occurrence_count"]) == ("dismissed", 2)


def test_each_change_is_one_event_even_when_repeated_or_resent(scene, issue):
    statuses = ["in_progress", "open", "resolved", "resolved", "open", "dismissed"]
    patches = [{"status": each} for each in statuses] + [
        {"flagged": f} for f in (True, True, False)
    ]

    with scene.analytics.refuse("the answer to RecordEvents"):
        assert {scene.api.patch(issue, json=patch).status_code for patch in patches} == {204}

    eventually(lambda: "issue.unflagged" in scene.issue_events())
    names = [
        "created",
        "review_started",
        "resolved",
        "reopened",
        "dismissed",
        "flagged",
        "unflagged",
    ]
    assert scene.issue_events() == [f"issue.{name}" for name in names]
    events = {e.kind: e for e in scene.analytics.events if e.project_id == scene.project}
    created, resolved = events[EVENT_KIND_ISSUE_CREATED], events[EVENT_KIND_ISSUE_RESOLVED]
    assert (created.actor, resolved.actor, resolved.surface) == ("system", "api_key", "rest")
    assert resolved.issue_created_at == created.occurred_at


@pytest.mark.parametrize("patch", [{}, {"status": "fixed"}, {"flagged": True, "reason": "noise"}])
def test_a_patch_that_says_nothing_clear_is_refused(scene, issue, patch):
    assert scene.api.patch(issue, json=patch).status_code == 400
