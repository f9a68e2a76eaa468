"""Joins the three records of a tool call: the model's request, the span and the result."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from tracewatch_analytics.conversation.actors import Actor
from tracewatch_analytics.conversation.parts import Request, Result
from tracewatch_analytics.conversation.steps import Step
from tracewatch_analytics.conversation.turns import Call
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Span

CALL_ID_KEYS = ("gen_ai.tool.call.id", "tool_call.id", "ai.toolCall.id")
# Bounds the search for the request that a result answers.
MAX_OPEN_REQUESTS = 256

# Calls with their ids.
_Open = deque[tuple[str | None, Call]]


class ToolCalls:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._of_span: dict[str, Call] = {}
        # The ids of the spans that no request has been matched with.
        self._unclaimed: set[str] = set()
        self._by_tool: dict[str, deque[str]] = {}
        self._by_call_id: dict[str, str] = {}
        self._after_model_call: dict[str | None, deque[str]] = {}
        # Requested, and no result has been sent back yet.
        self._open: dict[str | None, _Open] = defaultdict(lambda: deque(maxlen=MAX_OPEN_REQUESTS))
        self._by_request_id: dict[str | None, Call] = {}
        model_call = None
        for span, _, is_end in steps:
            if span.type == "tool":
                self._add_span(span, model_call)
            elif span.type == "generation" and not is_end:
                model_call = span.id

    def of_span(self, span: Span) -> Call:
        return self._of_span[span.id]

    def request(self, requests: Sequence[Request], span_id: str | None, actor: Actor) -> list[Call]:
        """Gives the calls that have no span of their own."""
        # A span may be named otherwise than its request, so matches by name go first.
        claimed = [self._claim(request) for request in requests]
        following = self._after_model_call.get(span_id) if span_id else None
        unrecorded = []
        for request, call in zip(requests, claimed, strict=True):
            found = call or self._take(following)
            if found is None:
                unrecorded.append(found := Call(request.tool))
            if type(found.arguments) is not dict and request.arguments is not None:
                found.arguments = unfold_json(request.arguments)
            self._open_for(actor).append((request.id, found))
            self._by_request_id[request.id] = found
        return unrecorded

    def answer(self, results: Iterable[Result], actor: Actor) -> list[Result]:
        """Gives the results that answer no known request."""
        unknown = []
        for result in results:
            if (call := _close(self._open_for(actor), result)) is None:
                unknown.append(result)
            else:
                _take_result(call, result)
        return unknown

    def confirm(self, results: Iterable[Result]) -> None:
        """A run's output may hold a result that no model was sent, or a flag that was left out."""
        for result in results:
            if result.id and (call := self._by_request_id.get(result.id)):
                _take_result(call, result)

    def leave_unanswered(self, actor: Actor) -> None:
        """The trace ends on its last requests, so those without a result have not run yet."""
        for _, call in self._open_for(actor):
            if call.result is None and call.outcome == "ok":
                call.outcome = "pending"

    def forget_requests(self, actor: Actor) -> None:
        self._open_for(actor).clear()

    def _open_for(self, actor: Actor) -> _Open:
        """The agents that talk with the user take turns, and a sub-agent works in between."""
        return self._open[actor.name if actor.caller else None]

    def _add_span(self, span: Span, model_call: str | None) -> None:
        call = self._of_span[span.id] = Call(span.tool_name or span.name, span.input, span.output)
        if span.status == "ERROR":
            call.outcome, call.error = "failed", span.error
        elif span.is_paused:
            call.outcome = "pending"
        self._unclaimed.add(span.id)
        self._by_tool.setdefault(call.tool, deque()).append(span.id)
        self._after_model_call.setdefault(model_call, deque()).append(span.id)
        for key in CALL_ID_KEYS if span.attributes else ():
            if span.attributes and type(call_id := span.attributes.get(key)) is str:
                self._by_call_id.setdefault(call_id, span.id)

    def _claim(self, request: Request) -> Call | None:
        if (span_id := self._by_call_id.get(request.id or "")) in self._unclaimed:
            return self._take(deque([span_id]))
        return self._take(self._by_tool.get(request.tool))

    def _take(self, span_ids: deque[str] | None) -> Call | None:
        while span_ids:
            if (span_id := span_ids.popleft()) in self._unclaimed:
                self._unclaimed.remove(span_id)
                return self._of_span[span_id]
        return None


def _take_result(call: Call, result: Result) -> None:
    if call.result is None:
        call.result = result.value
    if result.failed and call.outcome == "ok":
        call.outcome = "failed"


def _close(waiting: _Open, result: Result) -> Call | None:
    """Some instrumentors give a request and its result different ids, or none."""
    by_id = (entry for entry in waiting if entry[0] == result.id)
    by_tool = (entry for entry in waiting if result.tool in (None, entry[1].tool))
    found = next(by_id, None) if result.id else None
    if found := found or next(by_tool, None):
        del waiting[next(place for place, entry in enumerate(waiting) if entry is found)]
    return found[1] if found else None
