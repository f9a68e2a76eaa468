"""What is kept of a trace for judging: vectors, hashes and tool names, but nothing anyone said."""

import re
import struct
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from tracewatch.traces.v1.conversation_pb2 import Conversation
from tracewatch_learning.judging.encoder import WIDTH, Encoder, Floats, unit
from tracewatch_learning.judging.events import Event, find_events
from tracewatch_learning.judging.language import is_unreadable
from tracewatch_learning.judging.passages import Passage, Speaker, cut_passages
from tracewatch_learning.judging.stored import Stored
from tracewatch_learning.judging.terms import term, words_of
from tracewatch_learning.judging.transcript import read_transcript

# Numbers, addresses, punctuation, articles and the ends of contractions cost the transformer many
# tokens and tell it little.
NOISE = re.compile(
    r"(?<!\S)[^\s\d@]*[\d@]\S*|['\u2019](?:s|m|d|ve|ll|re)\b|[^\w\s']|\b(?:[Tt]he|an?|[Pp]lease)\b"
)
# Shouting, which the encoder cannot see, counts as a term of its own.
EMPHASIS = re.compile(
    r"[?!]{2}|\b(?:NOT?|NOW|AGAIN|STILL|STOP|NEVER|WHY|[A-Z]{2,} [A-Z]{2,} [A-Z]{2,})\b"
)
READ_TOKENS = 256  # A trace's budget for reading its user closely; all else is skimmed.
SKIMMED_TOKENS = 2  # The transformer adds little to a passage this short.
MAX_TERMS = 2_000
QUANTUM = 0.018  # Fifteen steps of this cover nearly every component of a unit vector.


class Features(Stored, frozen=True, array_like=True):
    VERSION: ClassVar[int] = 6

    speakers: bytes  # Of each passage.
    vectors: bytes  # Of each passage, at four bits a component.
    terms: list[bytes]  # Of each passage, sorted, at four bytes each.
    events: list[Event]
    unreadable: bool  # No text was recorded, or the user's is in a language the encoder lacks.


def extract_features(encoder: Encoder, conversations: Sequence[Conversation]) -> list[Features]:
    """Batches of 64 or more are quickest."""
    transcripts = [read_transcript(conversation) for conversation in conversations]
    cuts = [cut_passages(transcript) for transcript in transcripts]
    bounds = list(pairwise(accumulate(map(len, cuts), initial=0)))
    speakers = bytes(group[0].speaker for cut in cuts for group in cut)
    texts = [_text(group) for cut in cuts for group in cut]
    words = [words_of(text) for text in texts]
    rows = [
        encoder.tokenize(NOISE.sub(" ", text) if speaker == Speaker.USER else " ".join(its_words))
        for speaker, text, its_words in zip(speakers, texts, words, strict=True)
    ]
    for speaker, text, its_words in zip(speakers, texts, words, strict=True):
        if speaker == Speaker.USER and EMPHASIS.search(text):
            its_words += ["!!", "??"]

    close = np.zeros(len(rows), bool)
    for start, end in bounds:
        asked = rows[start : start + speakers.count(Speaker.USER, start, end)]
        close[[start + i for i in _worth_reading(asked)]] = True
    vectors = np.empty((len(rows), WIDTH), np.float32)
    vectors[close] = encoder.read(list(compress(rows, close)))
    vectors[~close] = encoder.skim(list(compress(rows, ~close)))

    packed = _pack(vectors)
    return [
        Features(
            speakers=speakers[start:end],
            vectors=packed[start:end].tobytes(),
            terms=[_pack_terms(its_words) for its_words in words[start:end]],
            events=find_events(transcript),
            unreadable=not transcript.has_text
            or is_unreadable(encoder, " ".join(turn.text for turn in transcript.asked)),
        )
        for transcript, (start, end) in zip(transcripts, bounds, strict=True)
    ]


def unpack(vectors: bytes) -> Floats:
    packed = np.frombuffer(vectors, np.uint8).reshape(-1, WIDTH // 2)
    return unit(np.hstack([packed >> 4, packed & 15]).astype(np.float32) - 7)


def _pack(vectors: Floats) -> NDArray[np.uint8]:
    high, low = np.hsplit(np.rint(vectors / QUANTUM).clip(-7, 7) + 7, 2)
    return np.array(16 * high + low, np.uint8)


def _pack_terms(words: list[str]) -> bytes:
    terms = sorted(set(map(term, words)))[:MAX_TERMS]
    return struct.pack(f"<{len(terms)}I", *terms)


def _text(group: list[Passage]) -> str:
    return " ".join([f"{passage.label} {passage.text}" for passage in group])


def _worth_reading(rows: list[list[int]]) -> list[int]:
    """As many as the budget allows, from both ends, where a long input has its request."""
    wordy = [i for i, row in enumerate(rows) if len(row) > SKIMMED_TOKENS]
    wordy.sort(key=lambda i: min(i, len(rows) - 1 - i))
    spent = accumulate(len(rows[i]) for i in wordy)
    return [i for i, total in zip(wordy, spent, strict=True) if total <= READ_TOKENS]
