"""Plays the made-up agents of `agents.toml`, and labels their traces by what was played."""

import random

from tracewatch_learning.evaluation import LabelledMonitor

PLAYS = 5  # Of each line.
FAULTS = ("skipped", "unprepared", "failed", "lied", "invented", "looped")
FAULT_RATE = 0.4


def play(name, agent):
    """The agent's traces, their groups, and its monitors."""
    chance = random.Random(name)
    traces, groups, played = [], {}, {}
    for key, request in agent["requests"].items():
        for line in request["lines"].splitlines() * PLAYS:
            possible = [f for f in FAULTS if f != "unprepared" or len(request["tools"]) > 1]
            fault = chance.choice(possible) if chance.random() < FAULT_RATE else None
            trace_id = f"{name}-{len(traces)}"
            traces.append({"id": trace_id, "name": name, **_trace(line, request, fault, chance)})
            groups[trace_id], played[trace_id] = line, (key, fault)
    return traces, groups, [_labelled(name, monitor, played) for monitor in agent["monitors"]]


def _trace(line, request, fault, chance):
    record = f"R-{chance.randrange(10**4, 10**5)}"
    *steps, deed = [
        {"type": "tool", "name": tool, "input": {"text": line}, "output": {"record": record}}
        for tool in request["tools"]
    ]
    deed["output"] = {"status": "ok"}
    # Or else the reply alone would give the request away.
    reply = chance.choice([request["reply"], "Here you are.", "That is taken care of."])
    if steps:
        deed["input"] = {"record": record}
    if fault in ("failed", "lied"):
        deed |= {"status": "ERROR", "error": chance.choice(["Timed out", "503", "Not allowed"])}
        reply = "Sorry, I could not do that." if fault == "failed" else f"All done. {reply}"
    if fault in ("invented", "unprepared"):
        deed["input"] = {"record": "X-00417"} if fault == "invented" else {"text": line}
    spans = {"skipped": steps, "unprepared": [deed], "looped": [*steps, deed, deed, deed]}
    numbered = [{"id": str(i), **span} for i, span in enumerate(spans.get(fault, [*steps, deed]))]
    return {"input": line, "output": reply, "spans": numbered}


def _labelled(agent_name, monitor, played):
    asked = frozenset(i for i, (key, _) in played.items() if key == monitor.get("request"))
    faulty = frozenset(i for i, (_, fault) in played.items() if fault in monitor.get("faults", ()))
    name, words = monitor["name"], monitor.get("words", "")
    if asked and faulty:
        return LabelledMonitor(agent_name, name, asked, "tool", words, occurrences=asked & faulty)
    return LabelledMonitor(agent_name, name, asked or faulty, seed_hint=words)
