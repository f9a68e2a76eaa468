"""The spans that take part in a conversation, in the order in which things happened."""

from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple

from tracewatch_analytics.conversation.actors import OWN, Actor
from tracewatch_analytics.traces.trace import Span, Trace
from tracewatch_analytics.traces.tree import depths_of


class Step(NamedTuple):
    span: Span
    actor: Actor
    # A span's input is read where it begins, and its output after the last span inside it.
    is_end: bool


def steps_of(
    trace: Trace, parents: dict[str, str | None], actors: Mapping[str, Actor]
) -> Iterator[Step]:
    ordered = _in_order(trace, parents)
    chosen = _taking_part(trace, parents, actors)
    last_inside = {span.id: place for place, span in enumerate(ordered)}
    ending: dict[int, list[Span]] = {}
    for span_id, parent in reversed(parents.items()):
        if span_id in chosen and chosen[span_id].type != "tool":
            ending.setdefault(last_inside[span_id], []).append(chosen[span_id])
        if parent is not None and last_inside[span_id] > last_inside[parent]:
            last_inside[parent] = last_inside[span_id]
    for place, span in enumerate(ordered):
        if span.id in chosen:
            yield Step(span, actors.get(span.id, OWN), False)
        for ended in ending.get(place, ()):
            yield Step(ended, actors.get(ended.id, OWN), True)


def _in_order(trace: Trace, parents: dict[str, str | None]) -> list[Span]:
    if trace.is_native:
        return _as_sent_unless_timed(trace)
    # A coarse clock gives spans the same start. Then a parent is first, and else the first to end.
    depths = depths_of(parents)
    return sorted(
        trace.spans, key=lambda s: (s.started_at, depths[s.id], s.ended_at or s.started_at)
    )


def _as_sent_unless_timed(trace: Trace) -> list[Span]:
    """A native span without a start was given the trace's, and stays behind the one sent before."""
    keyed, start = [], trace.started_at
    for span in trace.spans:
        if span.started_at != trace.started_at or span.ended_at is not None:
            start = span.started_at
        keyed.append((start, span))
    return [span for _, span in sorted(keyed, key=itemgetter(0))]


def _taking_part(
    trace: Trace, parents: dict[str, str | None], actors: Mapping[str, Actor]
) -> dict[str, Span]:
    """Model calls, tool calls, agents' runs, and the outermost other spans that hold text."""
    spans = {span.id: span for span in trace.spans}
    covered: set[str | None] = {None} if trace.is_native and trace.input is not None else set()
    chosen, outermost = {}, []
    for span_id, parent in parents.items():
        span, actor = spans[span_id], actors.get(span_id, OWN)
        if span.type == "tool":
            if parent is None or not _is_the_same_call(spans[parent], span):
                chosen[span_id] = span
        elif actor.is_aside:
            continue
        elif span.type == "generation" or span.is_run:
            chosen[span_id] = span
        elif parent not in covered and not (span.input is None and span.output is None):
            outermost.append(span)
        if parent in covered or span.type == "tool" or span.input is not None:
            covered.add(span_id)
    return chosen | _around_the_rest(outermost, chosen, parents, trace.root_span_id)


def _is_the_same_call(outer: Span, inner: Span) -> bool:
    """A framework and an MCP client may each record the one call."""
    return outer.tool_name == inner.tool_name and inner.input in (None, outer.input)


def _around_the_rest(
    outermost: list[Span],
    chosen: dict[str, Span],
    parents: dict[str, str | None],
    root_id: str | None,
) -> dict[str, Span]:
    """A span beside the model calls, such as a database query, holds none of the conversation."""
    around = {root_id}
    for span_id, parent in reversed(parents.items()) if outermost else ():
        if span_id in around or (span_id in chosen and chosen[span_id].type != "tool"):
            around.add(parent)
    return {span.id: span for span in outermost if span.id in around}
