"""Seeded random histories, after every step of which the reads must agree with a plain model."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from tests.monitors.rig import AGENT, NOON, Monitor

STEPS = 70
VERDICTS = ["miss", "fit", "suspected", "wrong"]


@dataclass
class Modelled:
    live: Monitor
    agent: str
    behavior: bool
    # By trace id: (verdict, occurrence).
    corrections: dict = field(default_factory=dict)
    unused: set = field(default_factory=set)
    # The traces whose corrections the run in progress will remove; None without a run.
    in_run: set | None = None
    run_started_at: str | None = None
    consumed_through: str | None = None

    def standing(self, trace):
        """None when the trace does not count at all."""
        own = trace.verdict if trace.position else None
        if own in ("suspected", "wrong") and not self.behavior:
            own = "fit"
        match self.corrections.get(trace.id):
            case ("exclude", _):
                return own and "miss"
            case ("include", None):
                return "fit" if own in (None, "miss") else own
            case ("include", occurrence):
                return "wrong" if occurrence else "fit"
        return own

    def forget(self, trace_id):
        self.corrections.pop(trace_id, None)
        self.unused.discard(trace_id)
        if self.in_run:
            self.in_run.discard(trace_id)


class History:
    def __init__(self, scene, seed):
        self.scene, self.draw = scene, random.Random(seed)
        self.monitors, self.deleted = [], []
        self.groups, self.order = {}, []

    def step(self):
        weights = {
            self.ingest: 5,
            self.acknowledge: 2,
            self.revise: 3,
            self.erase: 1,
            self.correct: 8,
            self.undo: 3,
            self.recalibrate: 3,
            self.end_run: 4,
            self.write_board: 2,
            self.create: 2 if len(self.monitors) < 3 else 0,
            self.delete: 1,
        }
        (action,) = self.draw.choices(list(weights), list(weights.values()))
        if not self.monitors:
            action = self.create
        elif not self.traces():
            action = self.ingest
        action()
        for monitor in self.monitors:
            monitor.live.settled()

    def traces(self, agent=None):
        return [t for t in self.scene.traces.values() if not t.erased and agent in (None, t.agent)]

    def content(self):
        return {
            "verdict": self.draw.choice(VERDICTS),
            "started_at": NOON + timedelta(minutes=self.draw.randrange(4 * 24 * 60)),
        }

    def acknowledge(self):
        agent = self.draw.choice([AGENT, AGENT, AGENT, "billing"])
        return self.scene.acknowledge(agent=agent, fault=self.draw.choice("ab"), **self.content())

    def ingest(self):
        self.scene.announce(*[self.acknowledge() for _ in range(self.draw.randint(1, 3))])

    def revise(self):
        self.scene.announce(self.draw.choice(self.traces()).id, **self.content())

    def erase(self):
        trace = self.draw.choice(self.traces())
        self.scene.announce(trace.id, erased=True)
        for monitor in self.monitors:
            monitor.forget(trace.id)

    def correct(self):
        monitor, trace = self.draw.choice(self.monitors), self.draw.choice(self.traces())
        verdict = self.draw.choice(["include", "exclude"])
        may_say = monitor.behavior and verdict == "include"
        occurrence = self.draw.choice([None, True, False]) if may_say else None
        answer = monitor.live.correct(trace.id, verdict, occurrence=occurrence)
        assert answer.status_code == (200 if trace.agent == monitor.agent else 400)
        if answer.is_success:
            monitor.forget(trace.id)
            monitor.corrections[trace.id] = verdict, occurrence
            monitor.unused.add(trace.id)

    def undo(self):
        monitor = self.draw.choice(self.monitors)
        trace_id = self.draw.choice([*monitor.corrections, "t1"])
        assert monitor.live.undo(trace_id).status_code == 204
        monitor.forget(trace_id)

    def recalibrate(self):
        monitor = self.draw.choice(self.monitors)
        answer = monitor.live.recalibrate()
        assert answer.status_code == (202 if monitor.in_run is None else 409)
        if answer.is_success:
            monitor.in_run, monitor.run_started_at = (
                set(monitor.unused),
                answer.json()["started_at"],
            )

    def end_run(self):
        for monitor in self.monitors:
            if monitor.in_run is not None:
                ending = self.draw.choice(["succeeded", "succeeded", "failed", "skipped"])
                self.scene.learning.end_run(monitor.live.id, ending == "succeeded")
                if ending == "succeeded":
                    monitor.unused -= monitor.in_run
                    monitor.consumed_through = monitor.run_started_at
                monitor.in_run = None

    def create(self):
        behavior, agent = self.draw.random() < 0.7, self.draw.choice([AGENT] * 4 + ["billing"])
        group_id = self.draw.choice([None, *self.groups])
        make = self.scene.behavior if behavior else self.scene.signal
        self.monitors.append(Modelled(make(agent_name=agent, group_id=group_id), agent, behavior))
        if group_id:
            self.groups[group_id].append(self.monitors[-1].live.id)

    def delete(self):
        monitor = self.monitors.pop(self.draw.randrange(len(self.monitors))).live
        assert self.scene.api.delete(monitor.path).status_code == 204
        self.deleted.append(monitor.id)
        for ids in (self.order, *self.groups.values()):
            ids[:] = [each for each in ids if each != monitor.id]

    def write_board(self):
        live = [monitor.live.id for monitor in self.monitors]
        lists = [self.draw.choices(live + self.deleted, k=3) for _ in range(3)]
        sent_ids = self.draw.sample([*self.groups, "new", "newer"], 2)
        groups = [
            {"id": group_id, "name": "Tab", "monitor_ids": ids}
            for group_id, ids in zip(sent_ids, lists[1:], strict=True)
        ]
        saved = self.scene.put_board(groups=groups, monitor_order=lists[0]).json()["groups"]
        assert [g["id"] == i for g, i in zip(saved, sent_ids, strict=True)] == [
            group_id in self.groups for group_id in sent_ids
        ]
        self.order, *kept = ([i for i in dict.fromkeys(ids) if i in live] for ids in lists)
        self.groups = {group["id"]: ids for group, ids in zip(saved, kept, strict=True)}

    def check_board(self):
        board = self.scene.board().json()
        assert board["monitor_order"] == self.order
        assert {group["id"]: group["monitor_ids"] for group in board["groups"]} == self.groups
        listed = self.scene.api.get(f"{self.scene.path}/monitors").json()["monitors"]
        by_id = {monitor.live.id: monitor for monitor in self.monitors}
        assert [each["id"] for each in listed] == list(dict.fromkeys([*self.order, *by_id]))
        for each in listed:
            assert each["group_ids"] == [g for g, ids in self.groups.items() if each["id"] in ids]
            assert each["feedback_consumed_through"] == by_id[each["id"]].consumed_through

    def check(self, monitor):
        start = NOON + timedelta(minutes=self.draw.randrange(-600, 2000))
        end = start + timedelta(minutes=self.draw.randrange(1, 6000))
        window = {"start": start.isoformat(), "end": end.isoformat()}
        inside = [t for t in self.traces(monitor.agent) if start <= t.started_at < end]
        for bucket in monitor.live.summary(**window)["series"]:
            that_day = (t for t in inside if t.started_at.date().isoformat() == bucket["date"])
            day = Counter(map(monitor.standing, that_day))
            fits = day["fit"] + day["suspected"] + day["wrong"]
            assert (bucket["traces_seen"], bucket["fit_count"]) == (fits + day["miss"], fits)
            assert bucket["suspected_count"] == day["suspected"]
            assert bucket["occurrence_count"] == day["wrong"]

        listed = monitor.live.fits(limit=500, **window)
        assert {t["trace_id"]: (t["source"], t["occurrence"], t["suspected"]) for t in listed} == {
            trace.id: (
                "correction" if trace.id in monitor.corrections else "monitor",
                standing == "wrong",
                standing == "suspected",
            )
            for trace in inside
            if (standing := monitor.standing(trace)) not in (None, "miss")
        }
        assert all(t["evidence"]["quote"] == f"words of {t['trace_id']}" for t in listed)
        assert monitor.live.feedback() == {i: monitor.corrections[i][0] for i in monitor.unused}

        wrong = (t for t in self.traces(monitor.agent) if monitor.standing(t) == "wrong")
        filed = {name: each["occurrence_count"] for name, each in monitor.live.issues().items()}
        assert Counter(filed) == Counter(f"{trace.fault} failed" for trace in wrong)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_reads_always_agree_with_the_model(scene, seed):
    history = History(scene, seed)
    for _ in range(STEPS):
        history.step()
        history.check_board()
        for monitor in history.monitors:
            history.check(monitor)
