"""Words as terms: hashes of their stems, so that "refunds" and "Refunded" are one term."""

import re
from functools import lru_cache
from zlib import crc32

WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?|[?!]")
CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
NEGATION = re.compile(r".+n't|cannot|(ca|do|does|did|is|was|wo|has|have|could)nt")
ENDING = re.compile(r"(?<=...)(ations?|ings?|ed|es|(?<!s)s|e)$")
DOUBLED = re.compile(r"(.)\1$")


def words_of(text: str) -> list[str]:
    return WORD.findall(text.lower().replace("\u2019", "'"))


def spell_out(name: str) -> str:
    """A tool's name as words: "getOrder_v2" becomes "get order v"."""
    return " ".join(words_of(CAMEL_CASE.sub(" ", name)))


@lru_cache(maxsize=20_000)
def term(word: str) -> int:
    stem = "not" if NEGATION.fullmatch(word) else word.partition("'")[0]
    stem = re.sub(r"(?<=..)ie[sd]$", "y", stem)
    return digest(DOUBLED.sub(r"\1", ENDING.sub("", stem)))


def terms_of(text: str) -> set[int]:
    return set(map(term, words_of(text)))


def digest(text: str) -> int:
    return crc32(text.encode(errors="replace"))
