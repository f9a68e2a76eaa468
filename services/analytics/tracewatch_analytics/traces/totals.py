"""Which spans of a trace count, so that each call and each token counts once."""

from typing import NamedTuple

from tracewatch_analytics.traces.duplicates import without_duplicate_calls
from tracewatch_analytics.traces.trace import Span, Trace, Usage
from tracewatch_analytics.traces.tree import parents_of


class Counted(NamedTuple):
    # One span for each model call, with or without usage.
    generations: list[Span]
    # Plain spans that hold the only report of some tokens, and are not one call themselves.
    summaries: list[Span]


class _Sum(NamedTuple):
    calls: int = 0
    reports: int = 0
    input: int = 0
    output: int = 0
    cached: int = 0

    def plus(self, other: "_Sum") -> "_Sum":
        return _Sum(*map(int.__add__, self, other))

    def is_repeated_by(self, usage: Usage | None) -> bool:
        if not self.reports or usage is None:
            return False
        # An instrumentor may or may not have added the cached tokens to the input.
        inputs = (None, self.input, self.input - self.cached, self.input + usage.cached_tokens)
        return usage.input_tokens in inputs and usage.output_tokens in (None, self.output)


class _Beneath(NamedTuple):
    """What has been counted under one span."""

    whole: _Sum = _Sum()
    # Without what ran inside tools, which some frameworks put under the call that asked for them.
    direct: _Sum = _Sum()
    # The newest call among the direct ones.
    call: Span | None = None

    def plus(self, other: "_Beneath") -> "_Beneath":
        sums = self.whole.plus(other.whole), self.direct.plus(other.direct)
        return _Beneath(*sums, other.call or self.call)


_NOTHING = _Beneath()


def count_spans(trace: Trace) -> Counted:
    """A pure function of the set of spans. A tool's tokens measure its output; none is spent."""
    candidates = {
        span.id: span
        for span in trace.spans
        if span.type == "generation" or (span.usage is not None and span.type != "tool")
    }
    if _are_all_childless_calls(candidates, trace):
        return Counted(without_duplicate_calls(list(candidates.values())), [])

    calls: dict[str, Span] = {}
    summaries = []
    tool_ids = {span.id for span in trace.spans if span.type == "tool"}
    tallies: dict[str | None, _Beneath] = {}
    for span_id, parent in reversed(parents_of(trace).items()):
        beneath = tallies.pop(span_id, _NOTHING)
        span = candidates.get(span_id)
        if span_id in tool_ids:
            beneath = _Beneath(beneath.whole)
        elif span is not None and _adds_something(span, beneath):
            is_call = span.type == "generation" or bool(span.model and not beneath.whole.calls)
            # Of two instrumentors around one call, only the outer may have seen its usage.
            inner = beneath.call if is_call and beneath.direct[:2] == (1, 0) else None
            if inner is not None:
                del calls[inner.id]
            if is_call:
                calls[span_id] = span
            else:
                summaries.append(span)
            own = _sum_of(span.usage, is_call and inner is None)
            beneath = beneath.plus(_Beneath(own, own, span if is_call else None))
        if beneath is not _NOTHING:
            tallies[parent] = tallies[parent].plus(beneath) if parent in tallies else beneath
    return Counted(without_duplicate_calls(list(calls.values())), summaries)


def _sum_of(usage: Usage | None, calls: int) -> _Sum:
    if usage is None:
        return _Sum(calls)
    return _Sum(calls, 1, usage.input_tokens or 0, usage.output_tokens or 0, usage.cached_tokens)


def _are_all_childless_calls(candidates: dict[str, Span], trace: Trace) -> bool:
    """The usual case, which needs no tree."""
    parent_ids = {trace.root_span_id, *[span.parent_id for span in trace.spans]}
    return parent_ids.isdisjoint(candidates) and all(
        span.type == "generation" for span in candidates.values()
    )


def _adds_something(span: Span, beneath: _Beneath) -> bool:
    """A model call may have calls of its own beneath it; any other span only sums them up."""
    if span.type != "generation":
        return not beneath.whole.reports
    if span.usage is None:
        return not beneath.direct.calls
    return not any(each.is_repeated_by(span.usage) for each in (beneath.direct, beneath.whole))
