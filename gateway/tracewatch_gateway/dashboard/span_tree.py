"""A trace's spans in the order of their tree, each with its place on the timeline."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tracewatch.traces.v1.trace_pb2 import STATUS_ERROR, Span, SpanType, Trace
from tracewatch_common.protos import enum_words


class SpanRow(NamedTuple):
    span: Span
    depth: int
    # In percent of the timeline.
    left: float
    width: float

    @property
    def kind(self) -> str:
        return enum_words(SpanType.DESCRIPTOR).get(self.span.type, "span")

    @property
    def failed(self) -> bool:
        return self.span.status == STATUS_ERROR

    @property
    def duration_ms(self) -> float | None:
        return self.span.duration_ms if self.span.HasField("duration_ms") else None


def span_rows(trace: Trace) -> list[SpanRow]:
    spans = list(trace.spans)
    times = [span.started_at.ToMilliseconds() for span in spans]
    origin = min([trace.started_at.ToMilliseconds(), *times])
    starts = [time - origin for time in times]
    ends = [start + span.duration_ms for start, span in zip(starts, spans, strict=True)]
    scale = 100 / (max(trace.duration_ms, *ends, 0) or 1)
    return [
        SpanRow(spans[n], depth, starts[n] * scale, spans[n].duration_ms * scale)
        for n, depth in _walk(spans, sorted(range(len(spans)), key=starts.__getitem__))
    ]


def _walk(spans: list[Span], by_start: list[int]) -> Iterator[tuple[int, int]]:
    """Each span's position and depth, once. Those in a cycle of parents follow the rest."""
    children = defaultdict(list)
    for position in by_start:
        children[spans[position].parent_id].append(position)
    seen = set()
    waiting = [(position, 0) for position in reversed([*children[""], *by_start])]
    while waiting:
        position, depth = waiting.pop()
        if position not in seen:
            seen.add(position)
            yield position, depth
            waiting += [(child, depth + 1) for child in reversed(children[spans[position].id])]
