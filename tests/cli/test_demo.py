from datetime import UTC, datetime

from tests.support.stack import Stack
from tests.support.waiting import eventually
from tracewatch_cli.demo.script import MONITORS, SHOPPING_MONITORS
from tracewatch_cli.demo.traces import traces_of_hour


def test_an_hour_always_has_the_same_traces():
    hour = datetime(2026, 9, 23, 14, tzinfo=UTC)
    assert traces_of_hour(hour) == traces_of_hour(hour) != []


def test_the_demo_has_a_month_of_traces_that_its_monitors_keep_counting(tmp_path):
    with Stack(tmp_path, "--demo") as stack:
        eventually(lambda: "A new trace arrives" in stack.log, seconds=180)
        (project,) = stack.api.get("/projects").json()["projects"]

        def read_monitors():
            path = f"/projects/{project['id']}/monitors?include_summary=true"
            return stack.api.get(path).json()["monitors"]

        monitors = read_monitors()
        board = stack.api.get(f"/projects/{project['id']}/monitor-board").json()
        issues = stack.api.get("/issues", params={"project_id": project["id"]}).json()["issues"]
        seen = monitors[0]["summary"]["traces_seen"]
        eventually(lambda: read_monitors()[0]["summary"]["traces_seen"] > seen)

    assert project["name"] == "Demo"
    assert [monitor["name"] for monitor in monitors] == [
        words["name"] for words in (*MONITORS, *SHOPPING_MONITORS)
    ]
    assert [len(group["monitor_ids"]) for group in board["groups"]] == [5, 4]
    behaviors = {monitor["id"] for monitor in monitors if monitor["kind"] == "tool"}
    assert {issue["monitor_id"] for issue in issues} == behaviors
    assert seen > 2000
    for monitor in monitors:
        summary = monitor["summary"]
        assert monitor["status"] == "active"
        assert 0.01 < summary["rate"] < 0.5, monitor["name"]
        assert sum(bucket["traces_seen"] > 0 for bucket in summary["series"]) >= 29
