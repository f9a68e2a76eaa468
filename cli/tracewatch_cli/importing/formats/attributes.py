"""Attributes in any of the shapes that exports give them, as OTLP's list of keys and values."""

import json
from collections.abc import Iterator
from typing import Any

from tracewatch_cli.importing.parts import Row, in_any_case, is_nan, unfold

# Nested in a store's own form, but sent by instrumentors as one string of JSON.
JSON_ATTRIBUTES = {"metadata", "parameters", "json_schema", "invocation_parameters", "value"}
JSON_ATTRIBUTES |= {"arguments", "variables"}
# OpenInference spells out these lists item by item. Other conventions put a list in a string.
INDEXED_LISTS = ("llm.", "retrieval.", "embedding.", "reranker.")
MAX_INTEGER = 2**63


def read_attributes(given: Any) -> list[Row]:
    given = unfold(given)
    if not given:
        return []
    if type(given) is dict:
        return key_values(dict(_flatten(given)))
    if all(type(item) is str for item in given):
        return key_values({"tags": given})
    return [_pair(in_any_case(item)) for item in given]


def key_values(attributes: Row) -> list[Row]:
    return [
        {"key": key, "value": _any_value(value)}
        for key, value in attributes.items()
        # A data frame has NaN where a span lacks a column.
        if value is not None and not is_nan(value)
    ]


def _pair(item: Row) -> Row:
    """Jaeger's value is bare, Go's comes with its type, and OTLP's is right as it is."""
    value = item.get("value")
    if type(value) is dict and "Value" not in value:
        return {"key": item["key"], "value": value}
    bare = value["Value"] if type(value) is dict else value
    return {"key": item["key"], "value": _any_value(bare)}


def _flatten(attributes: Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in attributes.items():
        name = prefix + key
        is_a_level = "." not in key or prefix or name.startswith(INDEXED_LISTS)
        if name.rpartition(".")[2] in JSON_ATTRIBUTES or not value:
            yield name, value
        elif type(value) is dict and is_a_level:
            yield from _flatten(value, f"{name}.")
        elif type(value) is list and type(value[0]) is dict and name.startswith(INDEXED_LISTS):
            yield from _flatten({str(index): item for index, item in enumerate(value)}, f"{name}.")
        else:
            yield name, value


def _any_value(value: Any) -> Row:
    match value:
        case None:
            return {}
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int() if -MAX_INTEGER <= value < MAX_INTEGER:
            return {"intValue": value}
        case float():
            return {"doubleValue": value}
        case list() if not any(isinstance(item, dict | list) for item in value):
            return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    return {"stringValue": json.dumps(value, ensure_ascii=False)}
