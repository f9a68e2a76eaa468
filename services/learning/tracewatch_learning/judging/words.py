"""What the user wrote about a monitor, and its reading as an event to find and duties to keep."""

import re
from dataclasses import dataclass
from typing import Literal

from tracewatch_learning.judging.passages import Speaker
from tracewatch_learning.judging.terms import words_of

MAX_CLAUSES = 12
MAX_SENTENCE_LENGTH = 400

USER = (
    r"(?:user|customer|client|person|people|guest|caller|visitor|someone|they|patient"
    r"|student|developer|employee|member|player|buyer|shopper|tenant|passenger|travell?er"
    r"|prospect|subscriber|applicant|candidate|learner|rider|colleague|engineer|lead(?= ))s?"
)
AGENT = r"(?:agent|assistant|bot|chatbot|model|ai|llm|reply|answer|response)s?"
PARTY = re.compile(rf"\b(?:({USER}|^questions?|^complaints?)|{AGENT})\b")
CONDITION = r"(?:when(?:ever)?|if|in cases where|any ?time|every time)\b"
SENTENCE_BREAK = re.compile(r"[.;!?](?:\s+|$)|\n")
CLAUSE_BREAK = re.compile(
    rf": |(?<!only),? (?={CONDITION})"
    rf"|(?<!when)(?<!if),? (?:then )?(?=(?:the|our) {AGENT} "
    r"(?:should|must|needs?|has|may|is expected|always|never|only))"
)
LEADING_CONDITION = re.compile(rf"((?:{CONDITION}|for |in case )[^,]*(?:, or [^,]*)?),(?! or )(.*)")
OBLIGATION = re.compile(
    rf"\b(?:must|should|never|always|only|before|ha(?:s|ve) to|expect|supposed|do not)\b"
    rf"|^(?:the |our )?{AGENT}\b"
)
PREAMBLE = re.compile(
    r"^(?:.*?\b(?:conversation|chat|message|run|trace|case|turn|session)s? (?:in which|where|about)"
    rf"|{CONDITION}|flag|detect|sometimes)\s+"
)
FIRST_PERSON = [
    (re.compile(rf"^(?:the |an? |our )?(?:{USER}|{AGENT})\b"), "i"),
    (re.compile(r"^i (?:is|are)\b"), "i am"),
    (re.compile(r"^i has\b"), "i have"),
    (re.compile(r"^i (?:asks?|am asking) about\b"), "i have a question about"),
    (re.compile(r"^i (?:asks?|am asking|requests?)(?: for)?\b"), "i want"),
    (re.compile(r"^i (?:says?|reports?|mentions?|tells? us)(?: that)? "), ""),
    (re.compile(r"^i (\w+[^s ])s\b"), r"i \1"),
    (re.compile(r"\b(?:their|his|her)\b"), "my"),
    (re.compile(r"\bthey\b"), "i"),
]
FILLER = re.compile(
    rf"{USER}|{AGENT}|an?|the|to|of|in|on|for|with|and|or|but|is|are|was|were|be|been|being|its?"
    r"|this|that|these|those|their|them|his|her|he|she|i|my|me|we|our|us|you|your|about|at|by|from"
    r"|as|any|some|(?:some|any|every)thing|somewhere|(?:an)?other|which|who|what|where|how|why"
    r"|when(?:ever)?|if|do|does|did|has|have|had|would|like|will|can|could|should|must|may|such"
    r"|one|there|than|then|so|into|just|also|all|either|ask(?:s|ed|ing)?|want(?:s|ed|ing)?|needs?"
    r"|questions?|request(?:s|ed|ing)?|says?|said|tells?|know|mention(?:s|ed|ing)?|lets?|gets?"
    r"|getting|tr(?:y|ies|ying)|conversations?|traces?|describ(?:es?|ing)|giv(?:es?|ing)"
    r"|talks?|related|regarding|please|flag|detect|often|sometimes|really|actually|clearly|e|g|etc|[?!]"
)


@dataclass(frozen=True, slots=True)
class Words:
    name: str
    kind: Literal["signal", "tool"]
    expected_behavior: str = ""
    seed_hint: str = ""
    template: str | None = None  # A key of TEMPLATES.


@dataclass(frozen=True, slots=True)
class Reading:
    name: list[str]
    event: list[str]  # Clauses that say when a trace fits.
    duties: list[str]  # Clauses that say what the agent must then do.
    speaker: Speaker | None  # Whose words show the event, if the clauses say.
    sentences: list[str]  # Those that the event is taken from, whole.
    always: bool = False  # The duties name no scenario, so they hold in every trace.


def read_words(words: Words) -> Reading:
    name, hint = _sentences(words.name), _sentences(words.seed_hint)
    if words.kind == "signal":
        event = _bare(_clauses(name + hint))
        speaker = next((s for c in event if (s := _subject(c)) is not None), None)
        return Reading(name, event, [], speaker, _bare(name + hint))
    sentences = _sentences(words.expected_behavior)
    scenario = _scenario(_clauses(sentences))
    duties = [duty for sentence in sentences if (duty := _duty(sentence, scenario))]
    event = _bare(_clauses((scenario or name + duties) + hint))
    return Reading(
        name, event, duties or name, _scenario_speaker(scenario), event, always=not scenario
    )


def keywords(clause: str) -> list[str]:
    return [word for word in words_of(clause) if not FILLER.fullmatch(word)]


def in_first_person(clause: str) -> str:
    """A description as its subject might put it, which the encoder finds closer to real turns."""
    for pattern, replacement in FIRST_PERSON:
        clause = pattern.sub(replacement, clause)
    return clause


def _sentences(text: str) -> list[str]:
    text = (
        text.lower().replace("\u2019", "'").replace("can't", "cannot").replace("won't", "will not")
    )
    parts = SENTENCE_BREAK.split(text.replace("n't", " not"))
    return [part.strip()[:MAX_SENTENCE_LENGTH] for part in parts if part.strip()][:MAX_CLAUSES]


def _clauses(sentences: list[str]) -> list[str]:
    clauses: list[str] = []
    for part in (part for sentence in sentences for part in CLAUSE_BREAK.split(sentence)):
        split = LEADING_CONDITION.match(part)
        clauses += split.groups() if split else [part]
    return [clause.strip() for clause in clauses if clause.strip()][:MAX_CLAUSES]


def _bare(clauses: list[str]) -> list[str]:
    return [PREAMBLE.sub("", clause) for clause in clauses]


def _scenario(clauses: list[str]) -> list[str]:
    """The first condition or deed of the user's, or an opening clause that demands nothing."""
    opening = [c for c in clauses[:1] if len(clauses) > 1 and not OBLIGATION.search(c)]
    marked = [clause for clause in clauses if _is_scenario(clause) and keywords(clause)]
    about_user = [clause for clause in opening if _subject(clause) == Speaker.USER]
    return (about_user + marked + opening)[:1]


def _duty(sentence: str, scenario: list[str]) -> str:
    """A sentence without the scenario, and with any other condition at its end."""
    clauses = [c for c in _clauses([sentence]) if c not in scenario and keywords(c)]
    return " ".join(sorted(clauses, key=lambda clause: bool(re.match(CONDITION, clause))))


def _subject(clause: str) -> Speaker | None:
    party = PARTY.search(" ".join(clause.split()[:4]))
    return party and (Speaker.USER if party[1] else Speaker.AGENT)


def _scenario_speaker(scenario: list[str]) -> Speaker | None:
    return Speaker.USER if re.search(rf"\b({USER}|asked)\b", " ".join(scenario)) else None


def _is_scenario(clause: str) -> bool:
    opens_with_user = re.match(rf"(?:the |an? |sometimes )?{USER}\b", clause)
    return bool(opens_with_user or re.match(CONDITION, clause))
