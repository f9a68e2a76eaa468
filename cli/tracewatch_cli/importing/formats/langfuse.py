"""Langfuse's traces and observations. Its ids are any text, so they become native traces."""

from collections.abc import Sequence
from typing import Any

from tracewatch_analytics.ingest.usage import read_usage
from tracewatch_analytics.ingest.values import read_label
from tracewatch_cli.importing.formats.ordering import earliest, in_order, latest
from tracewatch_cli.importing.parts import (
    Found,
    Kind,
    Note,
    Part,
    Row,
    dig,
    first_given,
    in_any_case,
    name_keys,
    only_given,
    unfold,
)

MARKS_OF_A_TRACE = {"observations", "bookmarked", "public", "htmlPath", "html_path"}
MARKS_OF_A_TRACE |= {"projectId", "sessionId", "userId"}
OTEL_KEYS = ("attributes", "resourceAttributes", "scope")
OLDER_COUNTS = {
    "input": ("inputusage", "prompttokens"),
    "output": ("outputusage", "completiontokens"),
}
LABELS = {"thread_id": "sessionid", "user_id": "userid"}
LABELS |= {"release": "release", "environment": "environment"}


def matches(row: Row) -> bool:
    if "spans" in row or "started_at" in row:
        return False
    return _is_download(row) or _is_trace(row) or _is_observation(in_any_case(row))


def read(row: Row) -> Found:
    trace = row["trace"] if _is_download(row) else row
    fields = in_any_case(trace)
    if trace is row and _is_observation(fields):
        yield Part(Kind.LANGFUSE, _require_id(fields["traceid"]), {"observations": [fields]})
        return
    nested = fields.pop("observations", None) or []
    # A download lists them twice, and only its outer list is sure to have their text.
    listed = [*nested, *(row["observations"] if trace is not row else ())]
    observations = [in_any_case(each) for each in listed if not isinstance(each, str)]
    content = {"trace": fields, "observations": observations}
    yield Part(Kind.LANGFUSE, _require_id(fields.get("id")), content)


def join(trace_id: str, parts: Sequence[Row]) -> Found:
    own: Row = {}
    by_id: dict[str, Row] = {}
    for part in parts:
        own |= only_given(part.get("trace", {}))
        for each in part["observations"]:
            by_id.setdefault(_require_id(each.get("id")), {}).update(only_given(each))
    observations = in_order(by_id.values(), "starttime")
    tops = [each for each in observations if each.get("parentobservationid") not in by_id]
    root = next((each for each in tops if _is_root(each)), tops[0] if len(tops) == 1 else {})
    if not observations:
        yield Note("a trace comes without observations, so it has no tokens or tool calls")
    elif not (own or root):
        yield Note("a trace's outermost observation is in none of the files")
    for counts in map(_counts, observations):
        if counts and read_usage(counts) is None:
            yield Note(f"a usage holds no input or output tokens; its keys are {name_keys(counts)}")

    def of_any(key: str) -> Any:
        return next((each[key] for each in [root, *observations] if key in each), None)

    trace = {
        "id": trace_id,
        "name": own.get("name") or of_any("tracename") or root.get("name"),
        "started_at": own.get("timestamp") or earliest(observations, "starttime"),
        "ended_at": latest(observations, "endtime"),
        "input": _text(own.get("input", root.get("input"))),
        "output": _text(own.get("output", root.get("output"))),
        **_outcome(root),
        **{label: own.get(key) or of_any(key) for label, key in LABELS.items()},
        "metadata": _metadata(
            own or root, own.get("tags") or of_any("tracetags") or of_any("tags")
        ),
        "spans": [_span(each) for each in observations],
    }
    yield Part(Kind.WHOLE, trace_id, only_given(trace))


def _is_download(row: Row) -> bool:
    return type(row.get("trace")) is dict and type(row.get("observations")) is list


def _is_trace(row: Row) -> bool:
    is_score = "traceId" in row or "trace_id" in row
    return {"id", "timestamp"} <= row.keys() and not (MARKS_OF_A_TRACE.isdisjoint(row) or is_score)


def _is_observation(fields: Row) -> bool:
    has_its_keys = {"id", "traceid", "starttime"} <= fields.keys()
    return has_its_keys and type(fields.get("type")) is str and fields["type"].isupper()


def _is_root(observation: Row) -> bool:
    return bool(observation.get("isrootobservation")) or "parentobservationid" not in observation


def _require_id(value: Any) -> str:
    if label := read_label(value):
        return label
    raise ValueError("an id is missing")


def _span(observation: Row) -> Row:
    """The server reads its attributes as it does those of Langfuse's SDK."""
    kind = str(observation.get("type", "SPAN")).lower()
    metadata = _metadata(observation)
    # Langfuse keeps here what a span had that came to it over OpenTelemetry.
    sent = {key: unfold(metadata.pop(key)) for key in OTEL_KEYS if key in metadata}
    original = sent.pop("attributes") if type(sent.get("attributes")) is dict else {}
    own = {
        "type": kind,
        "status_message": observation.get("statusmessage"),
        "usage_details": _counts(observation),
        "cost_details": only_given({"total": _cost(observation)}),
        **{f"metadata.{key}": value for key, value in metadata.items()},
    }
    attributes = {f"langfuse.observation.{key}": value for key, value in own.items()}
    attributes["otel.scope.name"] = dig(sent, "scope", "name")
    span = {
        "id": observation["id"],
        "parent_id": observation.get("parentobservationid"),
        "name": observation.get("name") or kind,
        "started_at": observation.get("starttime"),
        "ended_at": observation.get("endtime"),
        "input": _text(observation.get("input")),
        "output": _text(observation.get("output")),
        **_outcome(observation),
        "model": first_given(observation, "model", "providedmodelname"),
        "attributes": original | only_given(attributes),
        "metadata": sent,
    }
    return only_given(span)


def _outcome(observation: Row) -> Row:
    failed = observation.get("level") == "ERROR"
    return {"status": "ERROR", "error": observation.get("statusmessage")} if failed else {}


def _counts(observation: Row) -> Row:
    """Langfuse writes zeros for a call whose usage it does not know."""
    counts = unfold(observation.get("usagedetails"))
    if not counts:
        unit = dig(observation, "usage", "unit") or "TOKENS"
        counts = {
            side if unit == "TOKENS" else f"{side} {unit}": dig(observation, "usage", side)
            or first_given(observation, *others)
            for side, others in OLDER_COUNTS.items()
        }
    return only_given(counts) if any(counts.values()) else {}


def _cost(observation: Row) -> Any:
    cost = dig(unfold(observation.get("costdetails")), "total")
    return cost or first_given(observation, "totalcost", "calculatedtotalcost") or None


def _text(value: Any) -> Any:
    """A download encodes as JSON even what was a string of JSON already."""
    return unfold(unfold(value, '"'))


def _metadata(owner: Row, tags: Any = None) -> Row:
    metadata = _text(owner.get("metadata"))
    metadata = metadata if type(metadata) is dict else {"metadata": metadata}
    return only_given({"tags": tags, "version": owner.get("version")} | metadata)
