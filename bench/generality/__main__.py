"""Scores every suite as `tracewatch eval` would. Reads the corpus from the folder CORPUS names."""

import argparse
import os
import re

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import msgspec

from bench.generality import agents, suites
from bench.labelled import read_corpus
from tests.support.conversations import read
from tests.support.stack import MODEL_CACHE
from tracewatch_learning import evaluation, judging


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("suites", nargs="?", default="", help="a pattern for their names")
    parser.add_argument("--reviews", type=int, default=50)
    parser.add_argument("--each", action="store_true", help="also print every monitor")
    options = parser.parse_args()
    encoder = judging.load_encoder(cache=MODEL_CACHE)
    traces, groups, monitors = read_corpus()
    sets = {
        "corpus": msgspec.convert(monitors, list[evaluation.LabelledMonitor]),
        **{f"reworded, {style}": suites.reworded(monitors, style) for style in suites.STYLES},
        "other subjects": list(suites.present(traces)),
        "nothing fits": suites.absent(),
    }
    for name, agent in suites.load("agents").items():
        its_traces, its_groups, labelled = agents.play(name, agent)
        suite = "unseen agents" if agent.get("unseen") else "made-up agents"
        sets.setdefault(suite, []).extend(labelled)
        traces += its_traces
        groups |= its_groups
    chosen = {name: list(suite) for name, suite in sets.items() if re.search(options.suites, name)}
    needed = {monitor.agent_name for suite in chosen.values() for monitor in suite}
    features = evaluation.features_by_agent(
        encoder, (read(t) for t in traces if t["name"] in needed)
    )
    for name, labelled in chosen.items():
        rows = evaluation.evaluate_all(encoder, labelled, features, groups, options.reviews, 1)
        for row in rows:
            if options.each or row["monitor"] == "Mean":
                show(name, row)
    show_tone(encoder)


def show(suite, row):
    what = f"{row['monitor'][:40]:<40} {row['counted']:<11} {row['stage']:<8}"
    figures = [f"{key} {value:.3f}" for key, value in row.items() if isinstance(value, float)]
    print(f"{suite:<20} {what}", *figures, sep="  ", flush=True)


def show_tone(encoder):
    judge = judging.learn(encoder, judging.Words("Mine", "signal", template="frustration"))
    for name, lines in suites.load("tone").items():
        features = judging.extract_features(
            encoder, [read({"input": t}) for t in lines.splitlines()]
        )
        (verdicts,) = judging.assess([judge], features)
        fits, unreadable = sum(v.fits for v in verdicts), sum(v.unreadable for v in verdicts)
        print(f"{len(verdicts)} {name} messages: {fits} frustrated, {unreadable} unreadable")


main()
