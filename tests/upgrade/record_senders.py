"""Keeps a data directory in which release 0.1.0 has stored what frameworks export.

That release read little of it. Run `python -m tests.upgrade.record_senders ITS_TRACEWATCH_COMMAND`.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from tests.senders.test_recordings import Replay
from tests.support.stack import Stack
from tests.upgrade.record import RELEASES, SETTINGS, pack

DATA, ANSWERS = RELEASES / "0.1.0-senders.tar.xz", RELEASES / "0.1.0-senders.json.gz"
SENDERS = (
    *("strands", "langgraph_langsmith", "langgraph_openinference", "langgraph_openllmetry"),
    *("openai_agents_openinference", "google_adk_schema_1"),
)
UNPRICED = {"name": "answer", "type": "generation", "model": "mine", "usage": {"input_tokens": 9}}


def fill(stack, sender):
    replay = Replay(stack, sender, with_logs=False).wait()
    trace = {"id": "unpriced", "name": "other", "spans": [UNPRICED]}
    stack.api.post("/traces/ingest", json={"project_id": replay.project, "trace": trace})
    replay.wait_for("unpriced")
    return {"project": replay.project, "turns": replay.turns, "rows": replay.list()["data"]}


def record(command):
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), **SETTINGS)
        stack.command = [command]
        with stack:
            kept = {sender: fill(stack, sender) for sender in SENDERS}
        pack(stack.data_dir, DATA)
    ANSWERS.write_bytes(gzip.compress(json.dumps(kept).encode(), mtime=0))


if __name__ == "__main__":
    record(sys.argv[1])
