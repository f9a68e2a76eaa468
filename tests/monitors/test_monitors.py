import uuid

import pytest

from tests.monitors.rig import Scene, refusal
from tests.support.waiting import eventually


def test_a_monitor_is_created_read_and_listed(scene):
    created = scene.post_monitor(kind="signal", trace_phrasing="Asks for money back")
    monitor = created.json()
    listed = scene.api.get(f"{scene.path}/monitors").json()["monitors"]

    assert created.status_code == 201
    assert str(uuid.UUID(monitor["id"])) == monitor["id"]
    expected = {
        "id": monitor["id"],
        "project_id": scene.project,
        "name": "Refunds",
        "agent_name": "support",
        "kind": "signal",
        "trace_phrasing": "Asks for money back",
        "issue_phrasing": None,
        "group_ids": [],
        "feedback_consumed_through": None,
    }
    for read in (monitor, *listed, scene.api.get(f"{scene.path}/monitors/{monitor['id']}").json()):
        assert expected.items() <= read.items()
    assert len(listed) == 1


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"agent_name": ""}, "agent_name"),
        ({"name": " "}, "name"),
        ({"kind": "tool"}, "expected_behavior"),
        ({"kind": "tool", "expected_behavior": " "}, "expected_behavior"),
        ({"kind": "signal", "expected_behavior": "It looks first."}, "expected_behavior"),
        ({"kind": "tool", "expected_behavior": "It looks.", "tool_name": "look"}, "tool_name"),
        ({"kind": "behavior"}, "kind"),
    ],
)
def test_a_bad_monitor_is_refused_by_name(scene, fields, named):
    status, detail = refusal(scene.post_monitor(**fields))
    assert status == 400
    assert named in detail


def test_agent_names_are_kept_and_compared_exactly(scene):
    names = ["Support", "support", "support "]
    monitors = [scene.signal(agent_name=name) for name in names]
    for number, name in enumerate(names, start=1):
        scene.ingest(*["fit"] * number, agent=name)

    assert [monitor.settled().counts()[0] for monitor in monitors] == [1, 2, 3]
    listed = scene.api.get(f"{scene.path}/monitors", params={"agent_name": "support "}).json()
    assert [monitor["agent_name"] for monitor in listed["monitors"]] == ["support "]


def test_a_patch_changes_only_what_it_names(scene):
    monitor = scene.behavior(trace_phrasing="Asks", issue_phrasing="Guesses")

    patched = scene.api.patch(monitor.path, json={"name": "Returns", "issue_phrasing": ""}).json()

    for read in (patched, monitor.get()):
        wording = [read[name] for name in ("name", "trace_phrasing", "issue_phrasing")]
        assert wording == ["Returns", "Asks", None]
    assert patched["updated_at"] > monitor.created["updated_at"]


@pytest.mark.parametrize("key", ["agent_name", "kind", "expected_behavior", "seed_hint", "name"])
def test_a_patch_of_anything_else_is_refused_whole(scene, key):
    monitor = scene.signal()

    status, detail = refusal(scene.api.patch(monitor.path, json={"trace_phrasing": "New", key: ""}))

    assert (status, key in detail) == (400, True)
    assert monitor.get()["trace_phrasing"] is None


def test_nothing_is_created_while_learning_is_down(scene):
    with scene.learning.refuse("RegisterMonitor"):
        refused = scene.post_monitor()

    assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    assert scene.api.get(f"{scene.path}/monitors").json() == {"monitors": []}


def test_a_deleted_monitor_is_gone_at_once_and_forgotten_when_learning_returns(scene):
    scene.ingest("wrong")
    monitor, other = scene.behavior().settled(), scene.behavior().settled()
    issue = monitor.issues()["lookup failed"]

    with scene.learning.refuse("ForgetMonitors"):
        assert scene.api.delete(monitor.path).status_code == 204
        gone = [monitor.path, f"{monitor.path}/summary", f"/issues/{issue['id']}"]
        assert [scene.api.get(path).status_code for path in gone] == [404] * 3
        assert monitor.id in scene.learning.monitors

    eventually(lambda: monitor.id not in scene.learning.monitors)
    assert scene.api.delete(monitor.path).status_code == 404
    assert other.counts() == (1, 1, 1)


def test_another_projects_monitor_and_issue_are_not_found(scene, rig):
    scene.ingest("wrong")
    monitor, stranger = scene.behavior().settled(), Scene(rig)
    issue = f"/issues/{monitor.issues()['lookup failed']['id']}"

    with rig.client(rig.create_key("admin", stranger.project)) as api:
        answers = [
            api.get(f"{stranger.path}/monitors/{monitor.id}"),
            api.delete(f"{stranger.path}/monitors/{monitor.id}"),
            api.get(issue),
            api.get(f"{issue}/occurrences"),
            api.patch(issue, json={"status": "dismissed"}),
            scene.api.get(issue, params={"project_id": stranger.project}),
        ]

    assert [answer.status_code for answer in answers] == [404] * 6
    assert monitor.issues()["lookup failed"]["status"] == "open"
