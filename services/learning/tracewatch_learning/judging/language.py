"""Tells text that the English encoder can read from text that it cannot."""

import re

from tracewatch_learning.judging.encoder import Encoder
from tracewatch_learning.judging.terms import words_of

SAMPLE_LENGTH = 400
MIN_WORDS = 6  # Fewer unknown words may be a name or jargon.
# English words are mostly one token each; those of other languages break into several.
FOREIGN_TOKENS_PER_WORD = 1.5
OTHER_SCRIPT = re.compile(r"[^\0-\u024f]")
ENGLISH = re.compile(
    r"the|and|you|your|my|this|that|it|is|are|what|how|why|when|where|who|can|with|from|of|to|have"
    r"|for|all|our|into|up|not|please|want|need|thanks?|yes|hello|\w+'(s|m|t|ve|ll|re|d)"
)
FOREIGN = re.compile(
    r"el|la|los|las|una?|une|que|por|para|mi|mon|je|vous|est|les|des|du|il|che|non|não|meu|um|ich"
    r"|ist|das|der|und|nicht|meine?|ik|het|een|mijn|niet|jag|inte|jeg|ikke|nie|jest|moj[ae]|bir|saya|\w*[^\0-~]\w*"
)


def is_unreadable(encoder: Encoder, text: str) -> bool:
    words = [word for word in words_of(text[:SAMPLE_LENGTH]) if word not in "?!"]
    letters = "".join(words)
    if not letters.isascii() and len(OTHER_SCRIPT.findall(letters)) > len(letters) / 3:
        return True
    words = words[:40]
    if sum(1 for word in words if ENGLISH.fullmatch(word)) > len(words) / 10:
        return False
    if len(words) < MIN_WORDS:
        return len(words) > 1 and any(map(FOREIGN.fullmatch, words))
    return len(encoder.tokenize(" ".join(words))) >= FOREIGN_TOKENS_PER_WORD * len(words)
