"""MLflow's traces of versions 2 and 3, whole or as the rows of its data frame."""

import json
from typing import Any

from tracewatch_cli.importing.formats import spans
from tracewatch_cli.importing.parts import Found, Refusal, Row, dig, first_given, only_given, unfold

# What MLflow keeps on the trace, and the attribute of the root span that says the same.
LABELS = {
    "mlflow.traceName": "gen_ai.workflow.name",
    "mlflow.trace.session": "session.id",
    "mlflow.trace.user": "user.id",
}
METADATA_KEYS = ("trace_metadata", "request_metadata")
MODEL_CALLS = ("LLM", "CHAT_MODEL", "EMBEDDING")


def matches(row: Row) -> bool:
    is_whole = type(row.get("info")) is dict and "data" in row
    return is_whole or ("spans" in row and any(key in row for key in METADATA_KEYS))


def read(row: Row) -> Found:
    info = row.get("info", row)
    listed = dig(row, "data", "spans") or row.get("spans")
    if not listed:
        yield Refusal("the MLflow trace was exported without its spans")
        return
    known = {**(first_given(info, *METADATA_KEYS) or {}), **(info.get("tags") or {})}
    own = {key: value for key, value in known.items() if not key.startswith("mlflow.")}
    for span in listed:
        attributes = {key: _decoded(key, text) for key, text in span["attributes"].items()}
        attributes = _call_of_version_2(attributes) | attributes
        if first_given(span, "parent_id", "parent_span_id") is None:
            labels = {label: known.get(key) for key, label in LABELS.items()}
            attributes = only_given(labels) | attributes
        yield from spans.read(span | {"attributes": attributes, "resource": own})


def _decoded(key: str, text: Any) -> Any:
    """Every value is JSON. MLflow's own attributes stay so, as its exporter sends them."""
    return text if key.startswith("mlflow.") else unfold(text, '"')


def _call_of_version_2(attributes: Row) -> Row:
    """It has no attributes for a call's model and usage, but keeps the provider's answer."""
    if unfold(attributes.get("mlflow.spanType"), '"') not in MODEL_CALLS:
        return {}
    answer = unfold(attributes.get("mlflow.spanOutputs"))
    found = {
        "mlflow.llm.model": dig(answer, "model") or attributes.get("model"),
        "mlflow.chat.tokenUsage": dig(answer, "usage") or dig(answer, "llm_output", "token_usage"),
    }
    return {key: json.dumps(value) for key, value in only_given(found).items()}
