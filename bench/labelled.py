"""Reads the folder that CORPUS names, in the format of `tracewatch eval`."""

import gzip
import json
import os
from pathlib import Path

CORPUS = Path(os.environ.get("CORPUS", "../shared/corpus"))


def read_corpus():
    """Its traces, their groups, and its monitors."""
    if not CORPUS.is_dir():
        raise SystemExit("Set CORPUS to a folder of labelled traces: see docs/judging.md")
    traces = [
        json.loads(line)
        for path in sorted(CORPUS.glob("*.traces.jsonl.gz"))
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    groups, monitors = (
        json.loads((CORPUS / name).read_bytes()) for name in ("groups.json", "monitors.json")
    )
    return traces, groups, monitors
