"""MCP's own SDKs, whose spans lie inside the tool calls of whichever framework uses them."""

import re
from collections.abc import Sequence

from tracewatch_analytics.ingest.senders.sender import Sender
from tracewatch_analytics.traces.trace import Log, Span

METHOD, CALL = "mcp.method.name", "tools/call"
# A server's span is beneath the client's and those of the HTTP request between them.
MAX_SPANS_BETWEEN = 6
_PUNCTUATION = re.compile(r"[\W_]+")


def _join(spans: dict[str, Span], logs: Sequence[Log]) -> None:
    """The framework, the client and the server record one call, and any of them its failure."""
    for span in spans.values():
        if not (span.attributes and span.attributes.get(METHOD) == CALL):
            continue
        tool = _tool_around(span, spans)
        name = span.tool_name or span.name.rpartition(" ")[2]
        # A framework may put the server's name before the tool's, and change its punctuation.
        if tool and _plain(tool.tool_name or "").endswith(_plain(name)):
            span.type, span.tool_name, span.is_aside = "span", None, True
            tool.input = span.input if tool.input is None else tool.input
            tool.output = span.output if tool.output is None else tool.output
            if span.status == "ERROR":
                tool.status, tool.error = "ERROR", tool.error or span.error
                span.status, span.error = "OK", None


def _tool_around(span: Span, spans: dict[str, Span]) -> Span | None:
    for _ in range(MAX_SPANS_BETWEEN):
        parent = spans.get(span.parent_id or span.id)
        if parent is None or parent is span or parent.is_run:
            return None
        if parent.type == "tool":
            return parent
        span = parent
    return None


def _plain(name: str) -> str:
    return _PUNCTUATION.sub("", name).lower()


MCP = Sender("MCP", marks=(METHOD,), join=_join)
