"""A trace's spans as a tree, whatever their parent ids say."""

from tracewatch_analytics.traces.trace import Span, Trace


def parents_of(trace: Trace) -> dict[str, str | None]:
    """Each span's parent, with every parent listed before its children.

    A span whose parent is missing hangs under the root, and so does the least id of a cycle.
    """
    return as_tree({span.id: span.parent_id for span in trace.spans}, trace.root_span_id)


def as_tree(claimed: dict[str, str | None], root: str | None) -> dict[str, str | None]:
    parents: dict[str, str | None] = {} if root is None else {root: None}
    for span_id, parent in claimed.items():
        if parent in parents:
            parents.setdefault(span_id, parent)
        elif span_id not in parents:
            for ancestor in reversed(_unplaced_ancestry(span_id, claimed, parents)):
                parents[ancestor] = claimed[ancestor] if claimed[ancestor] in parents else root
    return parents


def outermost_first(trace: Trace) -> list[Span]:
    """The spans by their depth, and otherwise in the trace's own order."""
    root_id = trace.root_span_id
    if root_id and all(span.parent_id == root_id or span.id == root_id for span in trace.spans):
        return sorted(trace.spans, key=lambda span: span.id != root_id)
    depths = depths_of(parents_of(trace))
    return sorted(trace.spans, key=lambda span: depths[span.id])


def depths_of(parents: dict[str, str | None]) -> dict[str | None, int]:
    depths: dict[str | None, int] = {None: 0}
    for span_id, parent in parents.items():
        depths[span_id] = depths[parent] + 1
    return depths


def _unplaced_ancestry(
    span_id: str, claimed: dict[str, str | None], placed: dict[str, str | None]
) -> list[str]:
    """The span and its ancestors, upwards to the first that is placed. Cuts a cycle it meets."""
    path: dict[str, int] = {}
    current: str | None = span_id
    while current is not None and current in claimed and current not in placed:
        if current in path:
            claimed[min(list(path)[path[current] :])] = None
            return _unplaced_ancestry(span_id, claimed, placed)
        path[current] = len(path)
        current = claimed[current]
    return list(path)
