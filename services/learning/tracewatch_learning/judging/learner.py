"""Learns a judge from a monitor's words, its agent's traces and its corrections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tracewatch_learning.judging.encoder import Encoder
from tracewatch_learning.judging.features import Features
from tracewatch_learning.judging.judge import Judge
from tracewatch_learning.judging.words import Words

ENOUGH_RETAINED = 500
MAX_RETAINED = 2_000


@dataclass(frozen=True, slots=True)
class Example:
    features: Features
    fits: bool
    occurrence: bool | None = None  # None when the answer did not say.
    weight: float = 1.0  # Below 1 for an answer less sure than the user's, such as an LLM's.


def learn(
    encoder: Encoder,
    words: Words,
    retained: Sequence[Features] = (),
    examples: Sequence[Example] = (),
) -> Judge:
    text = f"{words.name}. {words.expected_behavior} {words.seed_hint}"
    direction, bias = 20 * encoder.embed([text])[0], -8.0
    for _ in range(50):
        for example in examples:
            vectors = example.features.vectors(encoder.width)
            best = vectors[(vectors @ direction).argmax()]
            error = example.fits - 1 / (1 + np.exp(-(best @ direction + bias)))
            direction = direction + example.weight * error * best
    check: Literal["failed", "repeated"] | None = None
    if re.search(r"tool.*(fail|error)", text, re.IGNORECASE):
        check = "failed"
    elif re.search(r"same arguments|loop", text, re.IGNORECASE):
        check = "repeated"
    behavior = words.kind == "tool"
    advice = "Mark some fitting traces as right or wrong." if behavior and not check else None
    return Judge(behavior, direction.tolist(), bias, check, behavior and bool(check), advice)
