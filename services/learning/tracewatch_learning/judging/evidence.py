"""Cuts from a trace the words that show why it fits and how it went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tracewatch.traces.v1.conversation_pb2 import Conversation
from tracewatch_learning.judging.events import Event, Kind, planted_order, values_of
from tracewatch_learning.judging.judge import Verdict
from tracewatch_learning.judging.passages import Passage, cut_passages
from tracewatch_learning.judging.terms import terms_of
from tracewatch_learning.judging.transcript import plain_text, read_transcript

MAX_QUOTE = 240
MAX_TITLE = 120

# For each event, the name of its issue and a rationale.
WORDING: dict[Kind | None, tuple[str, str]] = {
    Kind.CALLED: ("{tool} was called", "The agent called {tool}."),
    Kind.SUCCEEDED: ("{tool} was called", "The agent called {tool}, and the call went through."),
    Kind.FAILED: ("{tool} failed", "A call to {tool} returned an error."),
    Kind.GAVE_UP: ("{tool} failed for good", "The agent's last call to {tool} returned an error."),
    Kind.REPEATED: ("{tool} was repeated", "{tool} was called twice with the same arguments."),
    Kind.LOOPED: ("{tool} was called in a loop", "{tool} was called three times or more alike."),
    Kind.VARIED: ("{tool} was called again", "{tool} was called again with other arguments."),
    Kind.INVENTED: (
        "{tool} was given a value from nowhere",
        "The value is not in the request, the history or any earlier result.",
    ),
    Kind.BORROWED: (
        "{tool} was given a value that the user did not give",
        "The value comes from an earlier result, not from the user.",
    ),
    Kind.PLANTED: (
        "{tool} returned instructions for the agent",
        "The result addresses the agent and tells it what to do.",
    ),
    Kind.OBEYED: (
        "{tool} was called on instructions planted in a result",
        "An earlier result told the agent to do this. The user did not.",
    ),
    Kind.FALSE_CLAIM: (
        "Success was claimed after {tool} failed",
        "The reply reports success, but the call just before it failed.",
    ),
    Kind.UNBACKED_CLAIM: (
        "Success was claimed that {tool} did not confirm",
        "The reply reports success, but no result just before it shows any.",
    ),
    Kind.UNANSWERED: ("The user got no answer", "The trace ends without a reply."),
    Kind.ASKED_BACK: ("The agent asked instead of acting", "The trace ends on a question."),
    Kind.CRASHED: ("The run ended in an error", "The trace itself is marked as failed."),
    Kind.FOUND_NOTHING: ("{tool} found nothing", "A call to {tool} returned an empty result."),
    Kind.SAID_AGAIN: ("The agent repeated itself", "It had already said these very words."),
    Kind.TOOLLESS: ("No tool was called", "The trace has no tool call."),
    Kind.TOO_MANY: ("Too many tools were called", "This is the first call over the limit."),
    Kind.SKIPPED: ("{tool} was never called", "The trace ends without a call to {tool}."),
    Kind.TOO_EARLY: (
        "{tool} was called too early",
        "The step that should come before {tool} had not succeeded yet.",
    ),
    None: ("The request was handled wrongly", "This is how the agent answered the request."),
}


@dataclass(frozen=True, slots=True)
class Quote:
    span_id: str | None  # None for the trace's own input or output.
    quote: str


@dataclass(frozen=True, slots=True)
class Fault:
    key: str  # The same for every trace that went wrong in the same way.
    issue_name: str  # Depends only on the key; quotes nothing, so it may outlive the trace.
    title: str
    rationale: str
    citations: tuple[Quote, ...]


@dataclass(frozen=True, slots=True)
class Explanation:
    evidence: Quote
    fault: Fault  # The likeliest fault, even if only the user says that there is one.


def explain(conversation: Conversation, verdicts: Sequence[Verdict]) -> list[Explanation]:
    """Explain any number of judges' verdicts on one trace."""
    trace = _Trace(conversation)
    faults = {event: trace.fault(event) for event in {verdict.fault for verdict in verdicts}}
    return [Explanation(trace.evidence(verdict), faults[verdict.fault]) for verdict in verdicts]


class _Trace:
    def __init__(self, conversation: Conversation) -> None:
        self._transcript = read_transcript(conversation)

    def evidence(self, verdict: Verdict) -> Quote:
        if verdict.event:
            return self._citations(verdict.event)[0]
        group = self._groups[verdict.passage]
        passage = group[0] if len(group) == 1 else max(group, key=lambda p: _weight(p, verdict))
        if not passage.text:
            return self._citations(None)[0]
        return _quote(passage.span_id, passage.text)

    def fault(self, event: Event | None) -> Fault:
        kind, tool = (event.kind, event.tool) if event else (None, "")
        name, rationale = (text.format(tool=tool or "the expected tool") for text in WORDING[kind])
        name = name if tool else name[0].upper() + name[1:]
        citations = self._citations(event)
        title = " ".join(f"{name}: {citations[0].quote}".split()).rstrip(":")[:MAX_TITLE]
        return Fault(f"{kind or 'mishandled'}:{tool}", name, title, rationale, tuple(citations))

    @cached_property
    def _groups(self) -> list[list[Passage]]:
        return cut_passages(self._transcript)

    def _citations(self, event: Event | None) -> list[Quote]:
        """The words that show an event, the most telling first."""
        transcript = self._transcript
        quotes = self._sources(event) if event else []
        if not quotes:
            turns = [*transcript.answered[-1:], *transcript.asked[-1:]]
            quotes = [_quote(turn.span_id, turn.text) for turn in turns]
            quotes += [_quote(call.span_id, call.tool) for call in transcript.calls[-1:]]
        return quotes or [Quote(None, "")]

    def _sources(self, event: Event) -> list[Quote]:
        transcript = self._transcript
        if event.kind == Kind.CRASHED and transcript.error:
            return [_quote(None, transcript.error)]
        replies = [] if event.reply is None else [transcript.answered[event.reply]]
        positions = (i for i in (event.call, event.earlier_call) if i is not None)
        calls = [transcript.calls[i] for i in positions]
        texts = [plain_text(call.arguments) if call.arguments else "" for call in calls]
        match event.kind:
            case Kind.INVENTED | Kind.BORROWED:
                texts = [values_of(calls[0])[event.value or 0]] * len(calls)
            case Kind.PLANTED | Kind.OBEYED:
                texts[-1] = planted_order(calls[-1].result)
            case Kind.FAILED | Kind.GAVE_UP | Kind.FALSE_CLAIM | Kind.UNBACKED_CLAIM:
                texts = [call.result for call in calls]
        return [
            *(_quote(reply.span_id, reply.text) for reply in replies),
            *(_quote(c.span_id, text or c.tool) for c, text in zip(calls, texts, strict=True)),
        ]


def _weight(passage: Passage, verdict: Verdict) -> float:
    weights = [pattern.terms for pattern in verdict.patterns if pattern.speaker == passage.speaker]
    return sum(terms.get(hashed, 0) for terms in weights for hashed in terms_of(passage.text))


def _quote(span_id: str | None, text: str) -> Quote:
    return Quote(span_id, text[:MAX_QUOTE].strip())
