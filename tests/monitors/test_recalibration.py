from tests.support.waiting import eventually


def test_a_run_removes_the_feedback_it_used_and_keeps_its_effect(scene):
    used, replaced, undone, late = scene.ingest(*["fit"] * 4)
    monitor = scene.signal().settled()
    for trace in (used, replaced, undone):
        monitor.correct(trace, "exclude")

    started = monitor.recalibrate()
    monitor.correct(replaced, "include")
    monitor.undo(undone)
    monitor.correct(late, "exclude")
    assert (started.status_code, monitor.recalibrate().status_code) == (202, 409)
    scene.learning.end_run(monitor.id, succeeded=True)

    assert monitor.settled().feedback() == {replaced: "include", late: "exclude"}
    assert monitor.get()["feedback_consumed_through"] == started.json()["started_at"]
    assert set(monitor.fit_ids()) == {replaced, undone}


def test_undo_still_works_after_a_run_and_withdraws_the_example(scene):
    (trace,) = scene.ingest("fit")
    monitor = scene.signal().settled()
    monitor.correct(trace, "exclude")
    monitor.run()

    monitor.undo(trace)

    assert monitor.fit_ids() == [trace]
    assert not scene.learning.monitors[monitor.id].corrections[trace].HasField("fits")


def test_an_outcome_that_comes_again_is_applied_once(scene):
    (trace,) = scene.ingest("fit")
    monitor = scene.signal().settled()
    monitor.correct(trace, "exclude")
    monitor.recalibrate()

    with scene.learning.refuse("ConfirmUpdate"):
        scene.learning.end_run(monitor.id, succeeded=True, trace_phrasing="Wants money back")
        (suggestion,) = eventually(lambda: monitor.get("/suggestions")["suggestions"])
        scene.api.post(f"{monitor.path}/suggestions/{suggestion['id']}/accept")
        scene.api.patch(monitor.path, json={"trace_phrasing": "Mine"})
        monitor.correct(trace, "include")
        scene.learning.publish(monitor.id, outcome=scene.learning.monitors[monitor.id].outcome)

    assert monitor.settled().feedback() == {trace: "include"}
    assert monitor.get("/suggestions") == {"suggestions": []}


def test_a_phrasing_changes_only_when_its_suggestion_is_accepted(scene):
    monitor = scene.behavior(trace_phrasing="Asks", issue_phrasing="Guesses").settled()
    phrasings = {"trace_phrasing": "Wants money back", "issue_phrasing": "Skips the lookup"}
    monitor.run(**phrasings)
    pending = monitor.get("/suggestions")["suggestions"]
    assert {each["field"]: each["text"] for each in pending} == phrasings
    assert monitor.get()["trace_phrasing"] == "Asks"
    accept, dismiss = (f"{monitor.path}/suggestions/{each['id']}" for each in pending)

    scene.api.post(f"{accept}/accept").raise_for_status()
    kept = scene.api.post(f"{dismiss}/dismiss").json()

    assert (kept["trace_phrasing"], kept["issue_phrasing"]) == ("Wants money back", "Guesses")
    assert scene.api.post(f"{dismiss}/accept").status_code == 404
    monitor.run(**phrasings)
    assert monitor.get("/suggestions") == {"suggestions": []}


def test_a_newer_suggestion_replaces_the_pending_one(scene):
    monitor = scene.signal().settled()

    monitor.run(trace_phrasing="First")
    monitor.run(trace_phrasing="Second")

    assert [each["text"] for each in monitor.get("/suggestions")["suggestions"]] == ["Second"]


def test_each_judge_is_reported_to_analytics(scene):
    monitor = scene.signal().settled()
    monitor.run()

    def reported():
        return {event.id for event in scene.analytics.events if event.project_id == scene.project}

    eventually(lambda: reported() == {f"judge:{monitor.id}:1", f"judge:{monitor.id}:2"})
