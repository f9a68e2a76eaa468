"""Which spans of a trace count, so that each call and each token counts once."""

from typing import NamedTuple

from tracewatch_analytics.traces.trace import Span, Trace, Usage
from tracewatch_analytics.traces.tree import parents_of


class Counted(NamedTuple):
    # One span for each model call, with or without usage.
    generations: list[Span]
    # Plain spans that hold the only report of some tokens, and are not one call themselves.
    summaries: list[Span]


class _Beneath:
    """What has been counted under one span."""

    __slots__ = ("cached", "has_call", "has_usage", "input", "output")

    def __init__(self) -> None:
        self.has_call = self.has_usage = False
        self.input = self.output = self.cached = 0

    def add(self, other: "_Beneath") -> None:
        self.has_call |= other.has_call
        self.has_usage |= other.has_usage
        self.input += other.input
        self.output += other.output
        self.cached += other.cached

    def add_usage(self, usage: Usage | None) -> None:
        if usage is not None:
            self.has_usage = True
            self.input += usage.input_tokens or 0
            self.output += usage.output_tokens or 0
            self.cached += usage.cache_read_input_tokens or 0
            self.cached += usage.cache_creation_input_tokens or 0

    def is_repeated_by(self, usage: Usage | None) -> bool:
        return (
            self.has_usage
            and usage is not None
            and usage.input_tokens in (None, self.input, self.input - self.cached)
            and usage.output_tokens in (None, self.output)
        )


def count_spans(trace: Trace) -> Counted:
    """A pure function of the set of spans. A tool's tokens measure its output; none is spent."""
    candidates = {
        span.id: span
        for span in trace.spans
        if span.type == "generation" or (span.usage is not None and span.type != "tool")
    }
    if _are_all_childless_calls(candidates, trace):
        return Counted(list(candidates.values()), [])

    counted = Counted([], [])
    tallies: dict[str | None, _Beneath] = {}
    for span_id, parent in reversed(parents_of(trace).items()):
        beneath = tallies.pop(span_id, None) or _Beneath()
        span = candidates.get(span_id)
        if span is not None and _adds_something(span, beneath):
            is_call = span.type == "generation" or bool(span.model and not beneath.has_call)
            (counted.generations if is_call else counted.summaries).append(span)
            beneath.has_call |= is_call
            beneath.add_usage(span.usage)
        if (siblings := tallies.setdefault(parent, beneath)) is not beneath:
            siblings.add(beneath)
    return counted


def _are_all_childless_calls(candidates: dict[str, Span], trace: Trace) -> bool:
    """The usual case, which needs no tree."""
    parent_ids = {trace.root_span_id, *[span.parent_id for span in trace.spans]}
    return parent_ids.isdisjoint(candidates) and all(
        span.type == "generation" for span in candidates.values()
    )


def _adds_something(span: Span, beneath: _Beneath) -> bool:
    """A model call may have calls of its own beneath it; any other span only sums them up."""
    if span.type == "generation":
        return not beneath.is_repeated_by(span.usage)
    return not beneath.has_usage
