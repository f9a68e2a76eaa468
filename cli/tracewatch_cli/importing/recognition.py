"""Finds the traces and spans in a value of a file, and the format of each."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tracewatch_cli.importing.formats import (
    chat,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    native,
    otlp,
    phoenix,
    spans,
)
from tracewatch_cli.importing.parts import Found, Kind, Part, Refusal, Row, dig, first_given


class Format(NamedTuple):
    name: str
    matches: Callable[[Row], bool]
    read: Callable[[Row], Found]


# The first that matches wins, so a format comes before those that it resembles.
FORMATS = (
    Format("OTLP", otlp.matches, otlp.read),
    Format("Jaeger", jaeger.matches, jaeger.read),
    Format("MLflow", mlflow.matches, mlflow.read),
    Format("LangSmith", langsmith.matches, langsmith.read),
    Format("Langfuse", langfuse.matches, langfuse.read),
    Format("Phoenix", phoenix.matches, phoenix.read),
    Format("span list", spans.matches, spans.read),
    Format("chat", chat.matches, chat.read),
)
NATIVE = Format("Tracewatch", lambda _: True, native.read)
_PLAIN_NATIVE = NATIVE._replace(read=lambda row: iter([Part(Kind.WHOLE, "", row)]))
_NOT_AN_OBJECT = Format("", bool, lambda _: iter([Refusal("a trace must be a JSON object")]))
# Where requests, pages of an API and downloads keep what they hold.
ENVELOPES = ("trace", "traces", "data", "result", "runs", "observations")


def recognise(content: Any) -> Iterator[tuple[Format, Any]]:
    if type(content) is list:
        for item in content:
            yield from recognise(item)
    elif type(content) is not dict:
        yield _NOT_AN_OBJECT, content
    elif native.is_plain(content):
        yield _PLAIN_NATIVE, content
    elif found := next((each for each in FORMATS if each.matches(content)), None):
        yield found, content
    elif (inner := _contents(content)) is not None:
        yield from recognise(inner)
    else:
        yield NATIVE, content


def _contents(row: Row) -> Any:
    if "input" in row or "output" in row:
        return None
    if type(first := dig(row, "spans", 0)) is dict:
        shared = {"trace_id": first_given(row, "trace_id", "traceId")}
        if spans.matches(first) or phoenix.matches(first):
            return row["spans"]
        if spans.matches(shared | first) and "name" not in row:
            return [shared | span if type(span) is dict else span for span in row["spans"]]
    if "name" in row:
        return None
    return next((row[key] for key in ENVELOPES if isinstance(row.get(key), dict | list)), None)
