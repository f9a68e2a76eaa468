"""Reads the folder that CORPUS names, in the format of `tracewatch eval`."""

import gzip
import json
import os
from pathlib import Path


def read_corpus():
    """Its traces, their groups, and its monitors."""
    folder = Path(os.environ.get("CORPUS", "../shared/corpus"))
    traces = [
        json.loads(line)
        for path in sorted(folder.glob("*.traces.jsonl.gz"))
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    groups, monitors = (
        json.loads((folder / name).read_bytes()) for name in ("groups.json", "monitors.json")
    )
    return traces, groups, monitors
