"""The judge alone, in CPU time on one core. No text is cached, so repeats cost in full.

Reads the folder that CORPUS names, in the format of `tracewatch eval`.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import random
import time
from collections import defaultdict
from itertools import cycle, islice

from bench.harness import main, report
from bench.labelled import read_corpus
from tests.support.conversations import read
from tests.support.stack import MODEL_CACHE
from tracewatch_learning import judging

BATCH_SIZE = 128


def run(bench):
    for figure in measure(bench):
        report(*figure)


def measure(bench):
    """Gives each figure with what it is and its unit."""
    corpus, _, monitors = read_corpus()
    agents = defaultdict(list)
    for trace in corpus:
        agents[trace["name"]].append(read(trace))
    encoder = judging.load_encoder(cache=MODEL_CACHE)

    extracting = one = twenty = size = 0
    slowest = (0, 0)
    for agent, traces in agents.items():
        random.Random(bench.seed).shuffle(traces)
        batches = [traces[i : i + BATCH_SIZE] for i in range(0, len(traces), BATCH_SIZE)]
        seconds, features = timed(extract, encoder, batches)
        extracting += seconds
        retained = [trace for batch in features for trace in batch]
        size += sum(len(trace.to_bytes()) for trace in retained)

        # The agent's own monitors first, then the other agents'.
        ordered = sorted(monitors, key=lambda monitor: monitor["agent_name"] != agent)
        learned = [timed(judging.learn, encoder, words(m), retained) for m in ordered]
        slowest = max(slowest, (max(seconds for seconds, _ in learned), len(retained)))
        judges = list(islice(cycle(judge for _, judge in learned), 20))
        one += timed(judge_batches, judges[:1], batches, features)[0]
        twenty += timed(judge_batches, judges, batches, features)[0]

    count = sum(map(len, agents.values()))
    yield "Judging with evidence, one monitor", count / (extracting + one), "traces/s"
    yield "20 monitors against one", (extracting + twenty) / (extracting + one), "x"
    yield "A further monitor, from stored features", count / one, "traces/s"
    yield f"The slowest learning, on {slowest[1]:,} traces", 1000 * slowest[0], "ms"
    yield "Stored features", size / count, "bytes a trace"
    for spans in (1_000, 10_000):
        seconds, _ = timed(judging.extract_features, encoder, [read(long_trace(spans))])
        yield f"One trace of {spans:,} spans", 1000 * seconds, "ms"


def timed(work, *arguments):
    started = time.process_time()
    result = work(*arguments)
    return time.process_time() - started, result


def words(monitor):
    optional = (monitor.get(key, "") for key in ("expected_behavior", "seed_hint"))
    return judging.Words(monitor["name"], monitor["kind"], *optional)


def extract(encoder, batches):
    return [judging.extract_features(encoder, batch) for batch in batches]


def judge_batches(judges, batches, features):
    for documents, batch in zip(batches, features, strict=True):
        for document, *verdicts in zip(documents, *judging.assess(judges, batch), strict=True):
            if fits := [verdict for verdict in verdicts if verdict.fits]:
                judging.explain(document, fits)


def long_trace(spans):
    call = {"name": "read_page", "type": "tool", "output": "Some text on a page. " * 25}
    calls = [{**call, "id": str(i), "input": {"page": i}} for i in range(spans)]
    return {"input": "Read every page", "output": "I have read them.", "spans": calls}


if __name__ == "__main__":
    main(run)
