from datetime import timedelta
from types import SimpleNamespace

from tests.monitors.rig import NOON, Rig, Scene
from tests.support.waiting import eventually
from tracewatch.learning.v1.judge_pb2 import JudgeStatus
from tracewatch.monitors.v1.monitors_pb2 import MONITOR_STATUS_ACTIVE, MONITOR_STATUS_FAILED
from tracewatch_monitors.judging.turns import AGENTS_AT_ONCE, MAX_PAGE_TRACES
from tracewatch_monitors.monitors.messages import status_of


def pages_of(scene):
    return [
        page for page in scene.learning.pages if page.project_id == scene.project and page.traces
    ]


def test_retained_traces_are_judged_and_then_each_new_one(scene):
    scene.ingest(*["fit", "miss"] * MAX_PAGE_TRACES)
    monitor = scene.signal(seed_hint="slow")
    waiting = eventually(lambda: (read := monitor.get())["lag"]["traces"] and read)
    assert (waiting["status"], waiting["lag"]["traces"]) == ("learning", 2 * MAX_PAGE_TRACES)

    scene.learning.publish(monitor.id)
    eventually(lambda: monitor.get()["status"] == "active")
    assert monitor.counts() == (2 * MAX_PAGE_TRACES, MAX_PAGE_TRACES, 0)

    scene.ingest("fit")
    assert monitor.settled().counts() == (2 * MAX_PAGE_TRACES + 1, MAX_PAGE_TRACES + 1, 0)


def test_only_a_behavior_has_occurrences_and_a_suspected_fit_writes_no_issue(scene):
    signal, behavior = scene.signal(), scene.behavior()
    scene.ingest("miss", "fit", "wrong", "unreadable")
    scene.ingest("suspected", fault="guess")

    assert signal.settled().counts() == (5, 3, 0)
    assert behavior.settled().counts() == (5, 3, 1)
    summary = behavior.summary()
    assert (summary["suspected_count"], summary["unreadable_share"]) == (1, 0.2)
    assert (list(signal.issues()), list(behavior.issues())) == ([], ["lookup failed"])


def test_a_later_monitor_joins_the_others_in_one_call_for_each_trace(scene):
    first = scene.signal()
    scene.ingest("fit", "miss")
    first.settled()
    second = scene.signal().settled()

    (new,) = scene.ingest("fit")

    assert [first.settled().counts(), second.settled().counts()] == [(3, 2, 0)] * 2
    asked = [page for page in pages_of(scene) if page.traces[-1].trace_id == new]
    assert [set(page.monitor_ids) for page in asked] == [{first.id, second.id}]


def test_backlogs_do_not_hold_up_another_agent(scene):
    busy = [f"busy {number}" for number in range(AGENTS_AT_ONCE)]
    monitors = [scene.signal(agent_name=name).settled() for name in [*busy, "quiet"]]
    with scene.analytics.changed:
        for name in busy:
            scene.ingest(*["miss"] * 4 * MAX_PAGE_TRACES, agent=name)
        scene.ingest("fit", agent="quiet")

    for monitor in monitors:
        monitor.settled()

    served = [page.agent_name for page in pages_of(scene)]
    assert served.index("quiet") <= 2 * AGENTS_AT_ONCE < len(served) - 1


def test_a_new_judge_rescores_nothing(scene):
    monitor = scene.signal()
    (old,) = scene.ingest("fit")
    monitor.settled()
    scene.traces[old].verdict = "miss"

    scene.learning.publish(monitor.id)
    (new,) = scene.ingest("fit")

    versions = {fit["trace_id"]: fit["judge_version"] for fit in monitor.settled().fits()}
    assert versions == {old: 1, new: 2}


def test_late_spans_replace_a_result_and_keep_its_correction(scene):
    monitor = scene.behavior()
    plain, corrected = scene.ingest("wrong", "wrong")
    monitor.settled().correct(corrected, "exclude")

    scene.announce(plain, corrected, verdict="fit", started_at=NOON - timedelta(days=1))

    assert monitor.settled().counts() == (2, 1, 0)
    assert monitor.counts(start=NOON.isoformat()) == (0, 0, 0)
    assert monitor.issues()["lookup failed"]["occurrence_count"] == 0
    monitor.undo(corrected)
    assert monitor.counts() == (2, 2, 0)


def test_an_erased_trace_leaves_counts_feedback_issues_and_learning(scene):
    monitor = scene.behavior()
    erased, kept = scene.ingest("wrong", "wrong")
    monitor.settled().correct(erased, "include", reason="It quotes the user")

    scene.announce(erased, erased=True)

    assert (monitor.settled().counts(), monitor.fit_ids()) == ((1, 1, 1), [kept])
    assert monitor.feedback() == {}
    assert monitor.issues()["lookup failed"]["occurrence_count"] == 1
    assert (scene.project, erased) in scene.learning.erased


def test_a_trace_that_breaks_the_judge_is_named_and_stalls_nothing(scene):
    monitor = scene.signal()
    _, broken, _ = scene.ingest("fit", "breaks", "fit")
    monitor.settled()
    scene.ingest("fit")

    read = monitor.settled().get()

    assert monitor.counts() == (3, 3, 0)
    assert read["last_error"] == f"The trace {broken} could not be judged: RecursionError"
    assert read["skipped_count"] == 1


def test_a_monitor_that_cannot_learn_says_why_and_recovers(scene):
    scene.ingest("fit")
    monitor = scene.signal(seed_hint="slow")

    scene.learning.publish(monitor.id, error="The model cannot be downloaded")
    failed = eventually(lambda: (read := monitor.get())["status"] == "failed" and read)
    assert scene.rig.gauge("failed_monitors") == 1
    scene.learning.publish(monitor.id)

    assert failed["last_error"] == "The model cannot be downloaded"
    assert (monitor.settled().counts(), monitor.get()["last_error"]) == ((1, 1, 0), None)


def test_an_outage_shows_as_lag_and_an_error_until_it_is_over(scene):
    monitor = scene.signal().settled()

    with scene.learning.refuse("JudgeTraces"):
        scene.ingest("fit", "miss")
        stalled = eventually(lambda: (read := monitor.get())["last_error"] and read)
        assert scene.rig.gauge("judging_lag_seconds") > 0

    assert stalled["last_error"].startswith("The learning service is not available")
    assert (stalled["lag"]["traces"], stalled["lag"]["seconds"] > 0) == (2, True)
    assert (monitor.settled().counts(), monitor.get()["last_error"]) == ((2, 1, 0), None)
    assert scene.rig.gauge("judging_lag_seconds") == 0


def test_a_stall_becomes_a_failure_after_a_minute():
    monitor = SimpleNamespace(caught_up=True, stalled_since=NOON, last_error="Learning is down")
    judge = JudgeStatus(version=1)

    assert status_of(monitor, judge, NOON + timedelta(seconds=59)) == MONITOR_STATUS_ACTIVE
    assert status_of(monitor, judge, NOON + timedelta(seconds=61)) == MONITOR_STATUS_FAILED


def test_a_kill_in_the_middle_of_a_backlog_counts_each_trace_once(scene, rig):
    total = 12 * MAX_PAGE_TRACES
    scene.ingest(*["wrong", "miss"] * (total // 2))
    monitor = scene.behavior(seed_hint="slow")
    with scene.learning.changed:
        scene.learning.publish(monitor.id)
        scene.learning.changed.wait_for(lambda: len(pages_of(scene)) >= 3, 60)
        rig.kill()
    assert len(pages_of(scene)) < 12

    rig.start_monitors()

    assert monitor.settled().counts() == (total, total // 2, total // 2)
    assert monitor.issues()["lookup failed"]["occurrence_count"] == total // 2
    assert eventually(scene.issue_events) == ["issue.created"]


def test_a_busy_agents_pages_go_to_learnings_replicas_side_by_side(tmp_path):
    with Rig(tmp_path) as rig:
        scene, overtaken = Scene(rig), []

        def replica_for(page):
            """The third page is answered only after the fourth."""
            number = len(pages_of(scene))
            if number == 3:
                overtaken.append(rig.learning.changed.wait_for(lambda: pages_of(scene)[3:], 30))
            return f"replica {number % 2}"

        rig.learning.replica_for = replica_for
        total = 5 * MAX_PAGE_TRACES
        scene.ingest(*["fit", "miss"] * (total // 2))
        assert scene.signal().settled().counts() == (total, total // 2, 0)

    assert overtaken[0]
    assert sorted(t.trace_id for page in pages_of(scene) for t in page.traces) == sorted(
        scene.traces
    )


def test_two_replicas_judge_and_count_each_trace_once(postgres_rig):
    scene = Scene(postgres_rig)
    with postgres_rig.replica():
        eventually(lambda: scene.analytics.watchers == 2)
        monitor = scene.behavior()
        for _ in range(20):
            scene.ingest("wrong", "miss")
            monitor.get()
        eventually(lambda: monitor.counts() == (40, 20, 20))

    judged = [trace.trace_id for page in pages_of(scene) for trace in page.traces]
    assert sorted(judged) == sorted(scene.traces)
    assert monitor.issues()["lookup failed"]["occurrence_count"] == 20
