import pytest

from tests.monitors.rig import refusal
from tests.support.waiting import eventually


def test_exclude_leaves_a_trace_seen_and_undo_restores_it(scene):
    (trace,) = scene.ingest("wrong")
    monitor = scene.behavior().settled()

    correction = monitor.correct(trace, "exclude", reason="It is about a gift card").json()

    assert (correction["verdict"], correction["reason"]) == ("exclude", "It is about a gift card")
    assert monitor.get("/feedback") == {"feedback": [correction], "next_cursor": None}
    assert (monitor.counts(), monitor.fits()) == ((1, 0, 0), [])
    assert monitor.issues()["lookup failed"]["occurrence_count"] == 0

    assert monitor.undo(trace).status_code == 204

    assert (monitor.counts(), monitor.feedback()) == ((1, 1, 1), {})
    assert [fit["source"] for fit in monitor.fits()] == ["monitor"]
    assert monitor.issues()["lookup failed"]["occurrence_count"] == 1


def test_an_included_trace_is_listed_with_evidence(scene):
    (trace,) = scene.ingest("miss")
    monitor = scene.behavior().settled()

    monitor.correct(trace, "include", occurrence=True)

    (fit,) = monitor.fits()
    assert (fit["source"], fit["occurrence"], fit["score"]) == ("correction", True, 0.25)
    assert fit["evidence"]["quote"] == f"words of {trace}"
    assert monitor.issues()["lookup failed"]["occurrence_count"] == 1


def test_corrections_made_before_the_judge_arrives_count_once(scene):
    included, excluded = scene.ingest("miss", "wrong")
    monitor = scene.behavior(seed_hint="slow")
    monitor.correct(included, "include", occurrence=True)
    monitor.correct(excluded, "exclude")
    assert monitor.counts() == (1, 1, 1)
    assert [(fit["trace_id"], fit["score"]) for fit in monitor.fits()] == [(included, None)]

    scene.learning.publish(monitor.id)

    assert monitor.settled().counts() == (2, 1, 1)
    assert monitor.fits()[0]["evidence"]["quote"] == f"words of {included}"
    assert list(monitor.issues()) == ["lookup failed"]


def test_a_correction_is_taken_while_learning_is_down_and_delivered_later(scene):
    (trace,) = scene.ingest("miss")
    monitor = scene.behavior().settled()
    held = scene.learning.monitors[monitor.id].corrections

    with scene.learning.refuse("JudgeTraces", "RecordCorrections"):
        assert monitor.correct(trace, "include", occurrence=True).status_code == 200
        assert monitor.recalibrate().status_code == 503
        assert (monitor.counts(), held) == ((1, 1, 1), {})

    assert list(monitor.issues()) == ["Marked as wrong in review"]
    assert eventually(lambda: held.get(trace)).occurrence


def test_learning_hears_each_change_under_a_higher_revision(scene):
    (trace,) = scene.ingest("fit")
    monitor = scene.signal().settled()
    heard = []

    for verdict in ("include", "exclude", None, "include"):
        monitor.correct(trace, verdict) if verdict else monitor.undo(trace)
        latest = scene.learning.monitors[monitor.id].corrections[trace]
        heard.append((latest.revision, latest.fits if latest.HasField("fits") else None))

    assert heard == [(1, True), (2, False), (3, None), (4, True)]


def test_examples_count_as_corrections_and_reach_first_learning(scene):
    included, excluded = scene.ingest("miss", "fit")
    verdicts = {included: "include", excluded: "exclude"}

    with scene.learning.refuse("RecordCorrections"):
        monitor = scene.signal(
            examples=[{"trace_id": k, "verdict": v} for k, v in verdicts.items()]
        )
        assert scene.learning.monitors[monitor.id].corrections.keys() == verdicts.keys()

    assert (monitor.settled().fit_ids(), monitor.feedback()) == ([included], verdicts)


@pytest.mark.parametrize(
    ("bad", "status"),
    [
        ({"trace_id": "unknown", "verdict": "include"}, 404),
        ({"trace_id": "t2", "verdict": "include"}, 400),
        ({"trace_id": "t1", "verdict": "maybe"}, 400),
        ({"trace_id": "t1"}, 400),
        ({"trace_id": "t1", "verdict": "include", "occurrence": True}, 400),
    ],
)
def test_one_bad_correction_refuses_all_that_came_with_it(scene, bad, status):
    scene.ingest("fit")
    scene.ingest("fit", agent="billing")
    monitor = scene.signal().settled()
    both = [{"trace_id": "t1", "verdict": "exclude"}, bad]

    answers = [
        scene.api.post(f"{monitor.path}/feedback", json={"corrections": both}),
        scene.post_monitor(examples=both),
    ]

    assert [answer.status_code for answer in answers] == [status, status]
    assert (monitor.counts(), monitor.feedback()) == ((1, 1, 0), {})


def test_500_corrections_go_in_one_call_and_come_back_in_pages(scene):
    ids = scene.ingest(*["miss"] * 501)
    monitor = scene.signal().settled()
    body = [{"trace_id": trace_id, "verdict": "include"} for trace_id in ids]

    too_many = scene.api.post(f"{monitor.path}/feedback", json={"corrections": body})
    taken = scene.api.post(f"{monitor.path}/feedback", json={"corrections": body[:500]})

    assert refusal(too_many) == (400, "corrections may hold at most 500 items")
    assert (len(taken.json()["feedback"]), monitor.counts()) == (500, (501, 500, 0))
    first = monitor.get("/feedback", limit=300)
    second = monitor.get("/feedback", limit=300, cursor=first["next_cursor"])
    assert [each["trace_id"] for each in first["feedback"] + second["feedback"]] == ids[499::-1]
