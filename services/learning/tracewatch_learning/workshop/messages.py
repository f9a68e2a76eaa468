"""Converts between the judge's values and the protos."""

from tracewatch.learning.v1 import judge_pb2 as pb
from tracewatch_learning.judging import Explanation, Judge, Quote, Verdict, Words
from tracewatch_learning.tables import Row


def to_words(words: pb.Words) -> Words:
    return Words(
        name=words.name,
        kind="tool" if words.kind == pb.MONITOR_KIND_TOOL else "signal",
        expected_behavior=words.expected_behavior,
        seed_hint=words.seed_hint,
        template=words.template or None,
    )


def words_of(monitor: Row) -> Words:
    return to_words(pb.Words.FromString(monitor.words))


def is_behavior(judge: Judge) -> bool:
    return judge.critic is not None


def can_only_suspect(judge: Judge) -> bool:
    return is_behavior(judge) and not judge.proves_occurrences


def to_verdict(trace_id: str, verdict: Verdict) -> pb.Verdict:
    return pb.Verdict(
        trace_id=trace_id,
        fits=verdict.fits,
        score=verdict.score,
        occurrence=verdict.occurrence,
        suspected=verdict.suspected,
        unreadable=verdict.unreadable,
    )


def add_explanation(verdict: pb.Verdict, explanation: Explanation, judge: Judge) -> None:
    verdict.evidence.CopyFrom(_to_quote(explanation.evidence))
    if is_behavior(judge):
        fault = explanation.fault
        verdict.fault.CopyFrom(
            pb.Fault(
                key=fault.key,
                issue_name=fault.issue_name,
                title=fault.title,
                rationale=fault.rationale,
                citations=map(_to_quote, fault.citations),
            )
        )


def _to_quote(quote: Quote) -> pb.Quote:
    return pb.Quote(span_id=quote.span_id, quote=quote.quote)
