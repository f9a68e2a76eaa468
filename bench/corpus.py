"""Labelled traces through the whole product over REST: time to `active`, and F1 from words alone.

Reads the folder that CORPUS names, in the format of `tracewatch eval`.
"""

import statistics
import time
from collections import Counter

from bench.harness import main, report
from bench.labelled import read_corpus
from tests.support.waiting import eventually

BATCH_SIZE = 200
CREATE_KEYS = ("name", "agent_name", "kind", "expected_behavior", "seed_hint")


def run(bench):
    traces, _, labelled = read_corpus()
    traces_of_agent = Counter(trace["name"] for trace in traces)
    with bench.running() as stack:
        api, project = stack.api, stack.create_project()
        ingest(api, project, traces)
        paths, scores = [], []
        for words in labelled:
            retained = traces_of_agent[words["agent_name"]]
            started = time.perf_counter()
            paths.append(create_and_wait(api, project, words))
            seconds = time.perf_counter() - started
            assert traces_seen(api, paths[-1]) == retained
            scores.append(f1(fitting_ids(api, paths[-1]), set(words["fits"])))
            report(
                f"{words['key']}: F1 {scores[-1]:.2f}; active on {retained:,} traces", seconds, "s"
            )
        report("Mean F1 from words alone, on all traces", statistics.mean(scores), "")

        ingest(api, project, [{"name": agent, "input": "One more"} for agent in traces_of_agent])
        expected = [traces_of_agent[words["agent_name"]] + 1 for words in labelled]
        eventually(lambda: [traces_seen(api, path) for path in paths] == expected)
        print("One more trace for each agent moved every count.")


def ingest(api, project, traces):
    for first in range(0, len(traces), BATCH_SIZE):
        batch = traces[first : first + BATCH_SIZE]
        sent = api.post("/traces/ingest-batch", json={"project_id": project, "traces": batch})
        assert sent.json()["accepted"] == len(batch), sent.text


def create_and_wait(api, project, words):
    body = {key: words[key] for key in CREATE_KEYS if key in words}
    created = api.post(f"/projects/{project}/monitors", json=body).raise_for_status()
    path = f"/projects/{project}/monitors/{created.json()['id']}"
    eventually(lambda: api.get(path).json()["status"] == "active", seconds=300)
    return path


def traces_seen(api, path):
    return api.get(f"{path}/summary").json()["traces_seen"]


def fitting_ids(api, path):
    ids, cursor = set(), ""
    while cursor is not None:
        page = api.get(f"{path}/traces", params={"limit": 500, "cursor": cursor}).json()
        ids.update(trace["trace_id"] for trace in page["traces"])
        cursor = page["next_cursor"]
    return ids


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


if __name__ == "__main__":
    main(run)
