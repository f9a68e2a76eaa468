"""Works out what a span is from its attributes and events, by the rules of whoever sent it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tracewatch_analytics.ingest.calls import CALL_NAMES, apply_call
from tracewatch_analytics.ingest.senders import conventions
from tracewatch_analytics.ingest.senders.conventions import NUMBERED_INPUTS, NUMBERED_OUTPUTS
from tracewatch_analytics.ingest.senders.events import read_events
from tracewatch_analytics.ingest.senders.numbered import take_messages
from tracewatch_analytics.ingest.senders.outcomes import events_of, settle_outcome
from tracewatch_analytics.ingest.senders.sender import Attributes, Sender
from tracewatch_analytics.ingest.senders.table import DEFAULT_AGENTS, senders_of
from tracewatch_analytics.ingest.values import read_label, unfold_json
from tracewatch_analytics.ingest.vocabulary import Vocabulary
from tracewatch_analytics.traces.trace import Span, shorten

# OpenTelemetry's name for the count, where it has to travel as an attribute.
DROPPED_ATTRIBUTES = "otel.dropped_attributes_count"
# Some instrumentors write the same long text under the names of two conventions.
MIN_COPY_CHARACTERS = 1000
_CALL_FACTS = frozenset(CALL_NAMES)
# Several conventions keep these only in the provider's raw response.
_IN_A_RAW_RESPONSE = {
    "service_tier": ("service_tier", re.compile(r'"service_tier": ?"(\w+)"')),
    "cache_write_1h": ("ephemeral_1h", re.compile(r'"ephemeral_1h_input_tokens": ?(\d{1,12})')),
}


def interpret(span: Span) -> None:
    """What becomes the input or the output is moved there, and not stored a second time.

    It can be run again on a span that an earlier release has read, and completes that reading.
    """
    attributes = span.attributes = span.attributes or {}
    senders = senders_of(span)
    span.sender = senders[0].name if senders else span.sender
    found: Attributes = {}
    for sender in senders:
        if sender.find_facts:
            found |= sender.find_facts(span, attributes)
    names = _vocabulary(senders).locate(attributes)
    facts = {fact: attributes[name] for fact, name in names.items()}
    facts |= found
    _read_kind(span, facts)
    if span.type == "generation" and type(response := facts.get("output")) is str:
        _look_in_the_raw_response(response, facts)
    if not _CALL_FACTS.isdisjoint(facts):
        apply_call(span, facts)
    _move_text(span, attributes, names)
    if span.metadata:
        others = read_events(span, events_of(span))
        span.metadata = {"events": others} if others else None
        attributes = span.attributes
    for sender in senders:
        if sender.adapt:
            sender.adapt(span, attributes)
    if span.agent in DEFAULT_AGENTS:
        span.agent, span.workflow = None, span.workflow or span.agent
    settle_outcome(span)
    span.attributes = attributes or None


@lru_cache(256)
def _vocabulary(senders: tuple[Sender, ...]) -> Vocabulary:
    tables = [*(sender.names for sender in senders), conventions.SPAN_NAMES, CALL_NAMES]
    facts = {fact for table in tables for fact in table}
    return Vocabulary(
        {fact: tuple(name for table in tables for name in table.get(fact, ())) for fact in facts}
    )


def _read_kind(span: Span, facts: Attributes) -> None:
    kind = facts.get("kind")
    word = kind.rpartition(".")[2].lower() if type(kind) is str else ""
    if word in conventions.GENERATION_KINDS:
        span.type = "generation"
    elif word in conventions.TOOL_KINDS:
        span.type, span.tool_name = "tool", read_label(facts.get("tool_name")) or span.name
    else:
        span.type, span.is_run = "span", word in conventions.RUN_KINDS
    span.is_aside = word in conventions.ASIDE_KINDS
    if "agent" in facts:
        span.agent = shorten(read_label(facts["agent"])) or None
    elif word == "agent":
        own_name = (span.attributes or {}).get("traceloop.entity.name")
        span.agent = shorten(read_label(own_name) or span.name)
    if "workflow" in facts:
        span.workflow = read_label(facts["workflow"])


def _look_in_the_raw_response(response: str, facts: Attributes) -> None:
    for fact, (word, pattern) in _IN_A_RAW_RESPONSE.items():
        if word in response and fact not in facts and (said := pattern.search(response)):
            facts[fact] = said[1]


def _move_text(span: Span, attributes: Attributes, names: Mapping[str, str]) -> None:
    """Numbered messages have one shape for every model, which a raw request or response has not.

    But on other spans they are only an excerpt, and a limit on attributes drops some of them.
    """
    are_whole = span.type == "generation" and DROPPED_ATTRIBUTES not in attributes
    given = _take_text(
        attributes, names.get("input"), NUMBERED_INPUTS, are_whole and "first_input" in names
    )
    returned = _take_text(
        attributes, names.get("output"), NUMBERED_OUTPUTS, are_whole and "first_output" in names
    )
    if span.type == "tool":
        # A tool's text often comes encoded as JSON, whereas a reply in quotation marks means them.
        returned = unfold_json(returned, openings=('"',))
    # A model call that an earlier release has read keeps its messages.
    if given is not None and (span.input is None or span.type != "generation"):
        span.input = given
    if returned is not None and (span.output is None or span.type != "generation"):
        span.output = returned


def _take_text(
    attributes: Attributes, name: str | None, prefixes: tuple[str, ...], prefer_numbered: bool
) -> Any:
    if (prefer_numbered or name is None) and (messages := take_messages(attributes, prefixes)):
        return messages
    if name is None:
        return None
    text = attributes.pop(name)
    if type(text) is str and len(text) > MIN_COPY_CHARACTERS:
        for copy in [key for key, value in attributes.items() if value == text]:
            del attributes[copy]
    return unfold_json(text)
