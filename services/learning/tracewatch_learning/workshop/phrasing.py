"""Suggests a monitor's phrasings from the reasons that users gave for their corrections."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from tracewatch_learning.judging import Encoder, Words

# One reason is a remark about one trace; two begin to describe the monitor.
MIN_REASONS = 2
MAX_REASONS = 200
MAX_REASON_CHARACTERS = 160
# A reason that shares this many words in a row with the private words is taken to copy them.
COPIED_RUN = 4


class Correction(Protocol):
    @property
    def fits(self) -> bool | None: ...
    @property
    def occurrence(self) -> bool | None: ...
    @property
    def reason(self) -> str: ...


class Phrasings(NamedTuple):
    trace: str | None
    issue: str | None


def suggest_phrasings(
    encoder: Encoder, words: Words, corrections: Sequence[Correction]
) -> Phrasings:
    def typical(chosen: Iterable[Correction]) -> str | None:
        reasons = [" ".join(correction.reason.split()).rstrip(".") for correction in chosen]
        return _most_typical(encoder, [reason for reason in reasons if _is_usable(reason, words)])

    included = typical(c for c in corrections if c.fits and c.occurrence is None)
    excluded = typical(c for c in corrections if c.fits is False)
    wrong = typical(c for c in corrections if c.fits and c.occurrence)
    trace = f"{included or words.name} (not: {excluded})" if excluded else included
    return Phrasings(_capitalised(trace), _capitalised(wrong))


def _most_typical(encoder: Encoder, reasons: list[str]) -> str | None:
    if len(reasons) < MIN_REASONS:
        return None
    reasons = reasons[-MAX_REASONS:]
    vectors = encoder.embed(reasons)
    return reasons[int((vectors @ vectors.mean(axis=0)).argmax())]


def _is_usable(reason: str, words: Words) -> bool:
    private = (words.expected_behavior, words.seed_hint)
    return 0 < len(reason) <= MAX_REASON_CHARACTERS and not any(
        _copies(reason, text) for text in private
    )


def _copies(reason: str, private: str) -> bool:
    said, secret = (re.findall(r"\w+", text.casefold()) for text in (reason, private))
    length = min(COPIED_RUN, len(secret))
    return bool(secret) and not _runs(said, length).isdisjoint(_runs(secret, length))


def _runs(words: list[str], length: int) -> set[tuple[str, ...]]:
    return {tuple(words[start : start + length]) for start in range(len(words) - length + 1)}


def _capitalised(text: str | None) -> str | None:
    return text and text[0].upper() + text[1:]
