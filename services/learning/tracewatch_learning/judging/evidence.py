"""Cuts from a trace the words that show why it fits and how it went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracewatch_learning.judging.judge import Verdict
from tracewatch_learning.judging.transcript import Document, Transcript, read_transcript

MAX_QUOTE = 240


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


def explain(document: Document, verdicts: Sequence[Verdict]) -> list[Explanation]:
    """Explain any number of judges' verdicts on one trace."""
    transcript = read_transcript(document)
    return [_explain(transcript, verdict) for verdict in verdicts]


def _explain(transcript: Transcript, verdict: Verdict) -> Explanation:
    if verdict.call is not None:
        call = transcript.calls[verdict.call]
        quote = Quote(call.span_id, (call.result or call.tool)[:MAX_QUOTE])
        name = f"{call.tool} {'failed' if call.failed else 'was repeated'}"
    else:
        turns = transcript.asked[verdict.turn :]
        quote = Quote(turns[0].span_id, turns[0].text[:MAX_QUOTE]) if turns else Quote(None, "")
        name = "The request was mishandled"
    return Explanation(quote, Fault(name, name, name, f"{name}.", (quote,)))
