"""Compares what the services hold with what the load was promised."""

import asyncio
import time
from collections import Counter
from datetime import timedelta

from tests.faults.load import PATIENCE_SECONDS, TOKENS_A_TRACE
from tests.support.waiting import eventually
from tracewatch_common.clock import utc_now
from tracewatch_common.settings import Settings
from tracewatch_learning.corrections import read_feedback
from tracewatch_learning.tables import open_learning_database


def audit(load):
    """What is still wrong once the services have had time to catch up."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    last_run = _recalibrate(load)
    while (wrong := differences(load)) and time.monotonic() < deadline:
        time.sleep(1)
    if last_run not in ("succeeded", "skipped"):
        wrong.append(f"the last run: {last_run}")
    return wrong + load.surprises


def differences(load):
    comparisons = [*_analytics(load), *_monitors(load), *_runs(load), *_alerts(load)]
    return [_describe(*each) for each in comparisons if each[1] != each[2]]


def _recalibrate(load):
    """A lock that is stuck would refuse this run, or never let it end."""

    def start():
        answer, _ = load.call("POST", f"{load.behavior}/recalibrate", also_fine=[409])
        return answer.json().get("id") or time.sleep(0.5)

    def ending():
        return (status := load.get(path)["status"]) != "running" and status

    path = f"{load.behavior}/runs/{eventually(start, PATIENCE_SECONDS)}"
    return eventually(ending, PATIENCE_SECONDS)


def _analytics(load):
    count, failed = len(load.traces), sum(load.traces.values())
    listed = _all(load, "/traces/dashboard", "data", project_id=load.project)
    yield "the listed traces", Counter(each["id"] for each in listed), Counter(list(load.traces))
    for event in ("trace.processed", "generation.completed", "tool.called"):
        yield event, _total(load, event), count
    yield "span.errored", _total(load, "span.errored"), failed
    tokens = _total(load, "trace.processed", agg="sum", field="input_tokens")
    yield "the input tokens", tokens, TOKENS_A_TRACE * count


def _monitors(load):
    fits = {}
    for name, path in [("signal", load.signal), ("behavior", load.behavior)]:
        monitor, summary = load.get(path), load.get(f"{path}/summary")
        fits[name] = _all(load, f"{path}/traces", "traces")
        yield f"the {name}'s status", monitor["status"], "active"
        yield f"the {name}'s lag", monitor["lag"], {"traces": 0, "seconds": 0}
        yield f"the {name}'s traces_seen", summary["traces_seen"], len(load.traces)
        yield f"the {name}'s fit_count", summary["fit_count"], len(fits[name])
        filed = sum(issue["occurrence_count"] for issue in _all(load, f"{path}/issues", "issues"))
        yield f"the {name}'s occurrence_count", summary["occurrence_count"], filed
    yield "the signal's fits", Counter(f["trace_id"] for f in fits["signal"]), _true(load.traces)
    corrected = Counter(
        fit["trace_id"]
        for fit in fits["behavior"]
        if fit["source"] == "correction" or fit["trace_id"] in load.corrections
    )
    yield "the corrected fits", corrected, _true(load.corrections)


def _runs(load):
    runs = _all(load, f"{load.behavior}/runs", "runs")
    load.tally["runs that succeeded"] = sum(run["status"] == "succeeded" for run in runs)
    load.tally["runs that failed"] = sum(run["status"] == "failed" for run in runs)
    yield "the runs in progress", [run["id"] for run in runs if run["status"] == "running"], []
    yield "the feedback left", len(load.get(f"{load.behavior}/feedback")["feedback"]), 0
    learned = Counter((row.trace_id, row.fits) for row in asyncio.run(_learned_answers(load)))
    yield "the corrections learned", learned, Counter(load.corrections.items())


async def _learned_answers(load):
    given = load.deployment.settings
    settings = Settings(data_dir=given["data_dir"], database_url=given.get("database_url"))
    async with open_learning_database(settings) as database, database.read() as connection:
        return (await read_feedback(connection, load.behavior.rpartition("/")[2])).answers


def _alerts(load):
    """A message may arrive again after a fault, but only under the same id."""
    received = list(load.receiver.received)
    messages = {each.headers["webhook-id"]: each.json for each in received}.values()
    load.tally["alerts"] = len(messages)
    load.tally["alerts that came again"] = len(received) - len(messages)
    alerted = Counter(message["event"] for message in messages)
    for event in ("issue.created", "issue.resolved", "issue.reopened"):
        yield f"the {event} alerts", alerted[event], _total(load, event)
    created = Counter(each["issue"]["id"] for each in messages if each["event"] == "issue.created")
    yield "the issues announced", created, Counter(set(created))
    least, most = load.tally["resolutions"], load.tally["attempts to resolve"]
    resolved = alerted["issue.resolved"]
    yield "the resolutions", resolved, min(max(resolved, least), most)


def _all(load, path, key, **params):
    found, cursor = [], ""
    while cursor is not None:
        page = load.get(path, limit=500, cursor=cursor, **params)
        found += page[key]
        cursor = page["next_cursor"]
    return found


def _total(load, event, **measure):
    now = utc_now().replace(microsecond=0)
    query = {
        "from": event,
        "start": (now - timedelta(days=30)).isoformat(),
        "end_exclusive": (now + timedelta(days=1)).isoformat(),
        "measures": [{"as": "total", "agg": "count"} | measure],
    }
    return load.post(f"{load.root}/analytics/query", **query)["rows"][0]["total"]


def _true(by_id):
    return Counter(id_ for id_, value in by_id.items() if value)


def _describe(what, found, promised):
    if not isinstance(found, Counter):
        return f"{what}: {found}, not {promised}"
    missing, extra = list(promised - found), list(found - promised)
    return f"{what}: {len(missing)} missing {missing[:3]}, {len(extra)} too many {extra[:3]}"
