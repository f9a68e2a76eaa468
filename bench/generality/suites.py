"""The sets of labelled monitors that the benchmark scores."""

import re
import tomllib
from pathlib import Path

import msgspec

from tests.support.conversations import read
from tracewatch_learning.evaluation import LabelledMonitor
from tracewatch_learning.judging.transcript import read_transcript

STYLES = ("terse", "long", "negated", "last", "typos")


def load(name):
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def reworded(monitors, style):
    wordings = load("reworded")
    for monitor in monitors:
        name, _, words = wordings[monitor["key"]][style].partition(" | ")
        field = "expected_behavior" if monitor["kind"] == "tool" else "seed_hint"
        yield msgspec.convert(monitor | {"name": name, field: words}, LabelledMonitor)


def absent():
    for agent_name, names in load("corpus_monitors")["absent"].items():
        yield from (LabelledMonitor(agent_name, name, frozenset()) for name in names)


def present(traces):
    texts = {trace["id"]: (trace["name"], _texts(trace)) for trace in traces}
    for monitor in load("corpus_monitors")["present"]:
        (field,) = monitor.keys() & {"said", "replied", "called"}
        fits = [
            trace_id
            for trace_id, (agent_name, text) in texts.items()
            if agent_name == monitor["agent_name"]
            and re.search(monitor[field], text[field], re.IGNORECASE)
        ]
        yield msgspec.convert(monitor | {"fits": fits}, LabelledMonitor)


def _texts(trace):
    transcript = read_transcript(read(trace))
    return {
        "said": trace["input"],
        "replied": "\n".join(turn.text for turn in transcript.answered),
        "called": "\n".join(call.tool for call in transcript.calls),
    }
