import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.monitors.rig import MARCH, NOON, refusal
from tracewatch_common.clock import parse_time, utc_now

DAY = timedelta(days=1)
MICROSECOND = timedelta(microseconds=1)


def test_the_window_includes_its_start_and_leaves_out_its_end(scene):
    start, end = NOON + timedelta(minutes=7), NOON + timedelta(days=2, minutes=7)
    moments = [start - MICROSECOND, start, end - MICROSECOND, end]
    ids = [scene.ingest("fit", started_at=moment)[0] for moment in moments]
    monitor, window = scene.signal().settled(), {"start": start.isoformat(), "end": end.isoformat()}

    series = monitor.summary(**window)["series"]

    assert [(b["date"], b["traces_seen"], b["fit_count"], b["rate"]) for b in series] == [
        ("2026-03-10", 1, 1, 1.0),
        ("2026-03-11", 0, 0, None),
        ("2026-03-12", 1, 1, 1.0),
    ]
    assert monitor.fit_ids(**window) == [ids[2], ids[1]]


def test_by_default_the_last_30_days_are_charted_by_day(scene):
    for age, verdict in [(31, "fit"), (29, "fit"), (0, "miss")]:
        scene.ingest(verdict, started_at=utc_now() - age * DAY)
    monitor = scene.signal().settled()

    summary = monitor.get("/summary")
    (listed,) = scene.api.get(f"{scene.path}/monitors?include_summary=true").json()["monitors"]

    assert (summary["traces_seen"], summary["rate"], summary["granularity"]) == (2, 0.5, "day")
    assert parse_time(summary["end"]) - parse_time(summary["start"]) == 30 * DAY
    assert listed["summary"]["series"] == summary["series"]
    assert len(monitor.get("/traces")["traces"]) == 1


def test_weeks_start_on_sunday_and_months_on_the_first(scene):
    for day in (7, 8, 31):
        scene.ingest("fit", started_at=datetime(2026, 3, day, 23, 30, tzinfo=UTC))
    monitor = scene.signal().settled()

    def chart(granularity):
        series = monitor.summary(granularity=granularity, start="2026-02-27")["series"]
        return {bucket["date"][5:]: bucket["fit_count"] for bucket in series}

    assert chart("week") == {"02-22": 0, "03-01": 1, "03-08": 1, "03-15": 0, "03-22": 0, "03-29": 1}
    assert chart("month") == {"02-01": 0, "03-01": 3}


@pytest.mark.parametrize(
    ("params", "status"),
    [
        ({"start": "1970-01-01"}, 200),
        ({"start": "0001-01-01", "end": "0001-01-03", "granularity": "week"}, 200),
        ({"start": "9999-12-30", "end": "9999-12-31T23:59:59", "granularity": "month"}, 200),
        ({"end": "0001-01-02"}, 200),
        ({"start": "2026-03-01", "end": "2026-03-01"}, 200),
        ({"start": "0001-01-01"}, 400),
        ({"start": "2026-03-02", "end": "2026-03-01"}, 400),
        ({"granularity": "hour"}, 400),
    ],
)
def test_an_odd_window_gets_an_answer_or_a_refusal(scene, params, status):
    answer = scene.api.get(f"{scene.signal().path}/summary", params=params)
    assert answer.status_code == status
    assert status == 400 or answer.json()["rate"] is None


def test_any_window_and_filter_agrees_with_counting_by_hand(scene):
    draw = random.Random(1)

    def moment():
        step = draw.choice([MICROSECOND, timedelta(minutes=20), timedelta(hours=1), DAY / 2])
        return NOON + step * draw.randrange(3 * DAY // step)

    for _ in range(300):
        scene.ingest(
            draw.choice(["miss", "fit", "wrong"]),
            started_at=moment(),
            release=draw.choice(["", "1.0", "1.1"]),
            environment=draw.choice(["", "prod"]),
        )
    monitor = scene.behavior().settled()
    for _ in range(40):
        start, end = sorted([moment(), moment()])
        only = draw.choice(
            [
                {},
                {"release": "1.1"},
                {"environment": "prod"},
                {"release": "1.0", "environment": "prod"},
            ]
        )
        summary = monitor.summary(start=start.isoformat(), end=end.isoformat(), **only)
        inside = [
            trace
            for trace in scene.traces.values()
            if start <= trace.started_at < end and only.items() <= vars(trace).items()
        ]
        assert summary["traces_seen"] == len(inside)
        for bucket in summary["series"]:
            day = [t.verdict for t in inside if t.started_at.date().isoformat() == bucket["date"]]
            counts = (bucket["traces_seen"], bucket["fit_count"], bucket["occurrence_count"])
            assert counts == (len(day), len(day) - day.count("miss"), day.count("wrong"))


def test_new_releases_and_judges_are_marked_on_the_chart(scene):
    today = utc_now()
    for age, release in [(40, "1.0"), (3, "1.0"), (2, "1.1"), (1, "1.1")]:
        scene.ingest("fit", started_at=today - age * DAY, release=release)
    monitor = scene.signal().settled()
    scene.learning.publish(monitor.id)

    marks = monitor.settled().get("/summary")["marks"]

    assert [(mark["kind"], mark["label"]) for mark in marks] == [
        ("release", "1.1"),
        ("judge_version", "2"),
    ]
    assert marks[0]["date"] == (today - 2 * DAY).date().isoformat()


def test_pages_hold_each_fit_once_newest_first_with_its_evidence(scene):
    ids = [scene.ingest("fit", "miss", "fit", started_at=NOON + n * DAY) for n in range(3)]
    monitor = scene.signal().settled()

    pages = [monitor.get("/traces", limit=3, **MARCH)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(monitor.get("/traces", limit=3, cursor=cursor, **MARCH))

    listed = [trace for page in pages for trace in page["traces"]]
    assert [t["trace_id"] for t in listed] == [i for day in ids[::-1] for i in (day[2], day[0])]
    assert {
        "started_at": "2026-03-12T12:00:00Z",
        "source": "monitor",
        "score": 0.75,
        "occurrence": False,
        "suspected": False,
        "evidence": {"span_id": None, "quote": "words of t9"},
        "input_preview": "input of t9",
    }.items() <= listed[0].items()
    assert refusal(scene.api.get(f"{monitor.path}/traces?cursor=nonsense"))[0] == 400


def test_counts_outlive_a_trace_while_the_list_and_the_quotes_do_not(scene):
    monitor = scene.behavior()
    expired, kept = scene.ingest("wrong", "wrong")
    issue = monitor.settled().issues()["lookup failed"]

    scene.traces[expired].expires_at = utc_now()

    occurrences = scene.api.get(f"/issues/{issue['id']}/occurrences")
    assert (monitor.counts(), monitor.fit_ids()) == ((2, 2, 2), [kept])
    assert [each["retained"] for each in occurrences.json()["occurrences"]] == [True, False]
    assert f"words of {kept}" in occurrences.text
    assert f"words of {expired}" not in occurrences.text
