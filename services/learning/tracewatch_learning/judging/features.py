"""What is kept of a trace for judging: vectors and hashes, never text."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from tracewatch_learning.judging.encoder import Encoder, Floats
from tracewatch_learning.judging.stored import Stored
from tracewatch_learning.judging.transcript import Document, plain_text, read_transcript


class Features(Stored, frozen=True):
    VERSION: ClassVar[int] = 1

    asked: bytes
    failed: int | None
    repeated: int | None
    unreadable: bool  # The user wrote in a language that the encoder does not know.

    def vectors(self, width: int) -> Floats:
        return np.frombuffer(self.asked, np.float16).reshape(-1, width).astype(np.float32)


def extract_features(encoder: Encoder, documents: Sequence[Document]) -> list[Features]:
    """Batches of 64 or more are quickest."""
    transcripts = [read_transcript(document) for document in documents]
    texts = [[turn.text for turn in t.asked[:32]] or [""] for t in transcripts]
    vectors = encoder.embed([text for group in texts for text in group]).astype(np.float16)
    features, start = [], 0
    for transcript, group in zip(transcripts, texts, strict=True):
        calls = [(call.tool, plain_text(call.arguments)) for call in transcript.calls]
        first = {call: i for i, call in reversed(list(enumerate(calls)))}
        letters = [c for c in "".join(group) if c.isalpha()]
        features.append(
            Features(
                asked=vectors[start : start + len(group)].tobytes(),
                failed=next((i for i, call in enumerate(transcript.calls) if call.failed), None),
                repeated=next((i for i, call in enumerate(calls) if first[call] != i), None),
                unreadable=sum(c.isascii() for c in letters) < len(letters) / 2,
            )
        )
        start += len(group)
    return features
