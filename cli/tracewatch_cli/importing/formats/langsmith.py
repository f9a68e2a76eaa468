"""LangSmith's runs. Their ids are UUIDs, which they keep by becoming native traces."""

from collections.abc import Sequence
from typing import Any

from tracewatch_analytics.ingest.values import read_label
from tracewatch_cli.importing.formats.ordering import earliest, in_order, latest
from tracewatch_cli.importing.parts import (
    Found,
    Kind,
    Note,
    Part,
    Refusal,
    Row,
    dig,
    first_given,
    only_given,
    unfold,
)

SPAN_TYPES = {"llm": "generation", "chat_model": "generation", "embedding": "generation"}
SPAN_TYPES |= {"tool": "tool"}
# A run's own `session_id` is its project. The thread is in its metadata.
LABELS = {
    "thread_id": ("thread_id", "session_id", "conversation_id"),
    "user_id": ("user_id",),
    "release": ("revision_id",),
    "environment": ("environment",),
}
MODEL_PATHS = (
    ("outputs", "model"),
    ("outputs", "llm_output", "model_name"),
    ("metadata", "ls_model_name"),
    ("extra", "invocation_params", "model"),
    ("extra", "invocation_params", "model_name"),
    ("inputs", "model"),
)
_FIRST_MESSAGE = ("outputs", "generations", 0, 0, "message")
USAGE_PATHS: tuple[tuple[str | int, ...], ...] = (
    ("metadata", "usage_metadata"),
    ("outputs", "usage_metadata"),
    (*_FIRST_MESSAGE, "kwargs", "usage_metadata"),
    (*_FIRST_MESSAGE, "usage_metadata"),
    ("outputs", "llm_output", "token_usage"),
    ("outputs", "usage"),
)


def matches(row: Row) -> bool:
    """The client sends a run's end as a patch, which has only what changed."""
    return ("run_type" in row or row.get("operation") == "patch") and "spans" not in row


def read(row: Row, parent_id: str | None = None) -> Found:
    run_id = read_label(first_given(row, "id", "run_id"))
    if run_id is None:
        yield Refusal("a LangSmith run must have an id")
        return
    parent_id = read_label(row.get("parent_run_id")) or parent_id
    run = only_given({**row, "id": run_id, "parent_run_id": parent_id, "child_runs": None})
    yield Part(Kind.LANGSMITH, run_id, run, read_label(row.get("trace_id")) or parent_id)
    for child in row.get("child_runs") or ():
        yield from read(child, run_id)


def join(trace_id: str, parts: Sequence[Row]) -> Found:
    by_id: dict[str, Row] = {}
    for part in parts:
        by_id.setdefault(part["id"], {}).update(part)
    runs = in_order(map(_unfolded, by_id.values()), "start_time")
    root = next((run for run in runs if "parent_run_id" not in run), None)
    spans = [_span(run) for run in runs if run is not root]
    if root is None:
        yield Note("a trace's root run is in none of the files, so its first run names the agent")
        trace = {"started_at": earliest(runs, "start_time"), "ended_at": latest(runs, "end_time")}
    else:
        own = _span(root)
        trace = {key: own.get(key) for key in ("started_at", "ended_at", "status", "error")}
        trace |= {key: own.get(key) for key in ("input", "output")}
        trace["started_at"] = trace["started_at"] or earliest(runs, "start_time")
        # The trace stands for its root, unless that is a call, or holds the only count of tokens.
        if own["type"] != "span" or ("usage" in own and not any("usage" in s for s in spans)):
            spans.insert(0, own)
    if not any("inputs" in run or "outputs" in run for run in parts):
        yield Note("a trace's runs were exported without their inputs and outputs")
    first = root or runs[0]
    for label, keys in LABELS.items():
        found = (first_given(run["metadata"], *keys) for run in [first, *runs])
        trace[label] = next(filter(None, found), None)
    metadata = only_given({"tags": first.get("tags")} | first["metadata"])
    trace |= {"id": trace_id, "name": first.get("name"), "metadata": metadata, "spans": spans}
    yield Part(Kind.WHOLE, trace_id, only_given(trace))


def _unfolded(run: Row) -> Row:
    """A bulk export has JSON in strings, and the command line moves the metadata."""
    run = run | {key: unfold(run[key]) for key in ("inputs", "outputs", "extra") if key in run}
    found = (dig(run, "extra", "metadata"), run.get("custom_metadata"), run.get("metadata"))
    return run | {"metadata": next((each for each in found if type(each) is dict), {})}


def _span(run: Row) -> Row:
    run_type = str(run.get("run_type", "chain")).lower()
    kind = SPAN_TYPES.get(run_type, "span")
    metadata = {f"langsmith.metadata.{key}": value for key, value in run["metadata"].items()}
    span = {
        "id": run["id"],
        "parent_id": run.get("parent_run_id"),
        "name": run.get("name") or run_type,
        "type": kind,
        "started_at": run.get("start_time"),
        "ended_at": run.get("end_time"),
        "input": run.get("inputs"),
        "output": run.get("outputs"),
        "status": run.get("status"),
        "error": run.get("error"),
        "attributes": {"langsmith.span.kind": run_type, **metadata},
        "metadata": only_given({"tags": run.get("tags")}),
    }
    if kind == "generation":
        span["model"] = _first_at(run, MODEL_PATHS, str)
        span["provider"] = run["metadata"].get("ls_provider")
        span["usage"] = _usage(run, _first_at(run, USAGE_PATHS, dict))
    elif kind == "span":
        span["usage"] = _usage(run, None)
    return only_given(span)


def _usage(run: Row, reported: Row | None) -> Row:
    """LangSmith's own counts on a run are zeros when it has none."""
    counted = run.get("token_usage") or run
    own = {
        "prompt_tokens": counted.get("prompt_tokens"),
        "completion_tokens": counted.get("completion_tokens"),
        "total_tokens": counted.get("total_tokens"),
        "input_token_details": run.get("prompt_token_details"),
        "output_token_details": run.get("completion_token_details"),
    }
    counts = reported or (own if any(own.values()) else {})
    cost = run.get("total_cost") or dig(run, "costs", "total_cost")
    return only_given(counts | {"cost": cost if counts else None})


def _first_at(run: Row, paths: Sequence[Sequence[str | int]], kind: type) -> Any:
    found = (dig(run, *path) for path in paths)
    return next((value for value in found if value and type(value) is kind), None)
