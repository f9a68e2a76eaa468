"""Runs the benchmarks of every feature, one after the other."""

import importlib

from bench.harness import main

FEATURES = ("ingest", "analytics", "monitors", "learning", "alerts", "doors", "dashboard")


def run(bench):
    for feature in FEATURES:
        print(f"\n{feature}")
        importlib.import_module(f"bench.{feature}").run(bench)


main(run)
