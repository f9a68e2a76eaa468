"""Lays out the turns of a conversation: which are on a page, and which are folded away."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from tracewatch.traces.v1.conversation_pb2 import CallOutcome, Conversation, TurnKind
from tracewatch_common.protos import enum_words
from tracewatch_gateway.rest.encoding import to_json

# A page stays light whatever a trace holds: a longer text links to the whole of it.
TURNS_PER_PAGE = 100
MAX_TURN_CHARACTERS = 3_000

KINDS = enum_words(TurnKind.DESCRIPTOR)
OUTCOMES = enum_words(CallOutcome.DESCRIPTOR)


class TurnRow(NamedTuple):
    """A turn of `conversation.proto`, in the words of the REST API."""

    # Its place in the conversation, from 1.
    number: int
    kind: str
    text: str
    span_id: str
    history: bool
    agent_name: str
    other_agent: bool
    recipient: str
    tool: str
    arguments: str
    outcome: str
    truncated: bool

    @property
    def fold(self) -> str:
        """What it is folded away as; empty for what happened in this trace."""
        return "system" if self.kind == "system" else "history" if self.history else ""

    @property
    def is_unrecorded(self) -> bool:
        return not self.text and self.kind != "tool_call"


class TurnPage(NamedTuple):
    rows: Sequence[TurnRow]
    offset: int
    total: int
    # Everything on the pages before is history or a system prompt.
    follows_history: bool
    limit: int = TURNS_PER_PAGE

    @property
    def is_last(self) -> bool:
        return self.offset + self.limit >= self.total

    def groups(self) -> list[tuple[str, list[TurnRow]]]:
        """Each run of turns that are folded together, or not at all, with its `fold`."""
        runs = groupby(self.rows, lambda row: (row.fold, row.fold == "system" and row.agent_name))
        return [(fold, list(rows)) for (fold, _), rows in runs]


def heading_of(conversation: Conversation) -> Any:
    """Everything but the turns, as JSON."""
    fields = {field.name: value for field, value in conversation.ListFields()}
    fields.pop("turns", None)
    return to_json(Conversation(**fields))


def turn_rows(conversation: Conversation) -> list[TurnRow]:
    return [
        TurnRow(
            number=number,
            kind=KINDS[turn.kind],
            text=turn.text,
            span_id=turn.span_id,
            history=turn.history,
            agent_name=turn.agent_name,
            other_agent=turn.other_agent,
            recipient=turn.recipient,
            tool=turn.call.tool,
            arguments=_arguments_text(turn.call.arguments),
            outcome=OUTCOMES.get(turn.call.outcome, ""),
            truncated=turn.truncated,
        )
        for number, turn in enumerate(conversation.turns, start=1)
    ]


def page_of(
    rows: Sequence[TurnRow], offset: int | None = None, showing: TurnRow | None = None
) -> TurnPage:
    """The page at an offset, or else the one that shows a turn, or else where the trace begins."""
    begins = next((n for n, row in enumerate(rows) if not row.fold), 0)
    if offset is None:
        # Long history goes on the pages before, so that it does not push out what happened.
        first = begins if begins > TURNS_PER_PAGE // 2 else 0
        position = rows.index(showing) if showing else begins
        offset = position - (position - first) % TURNS_PER_PAGE
    offset = min(max(offset, 0), max(len(rows) - 1, 0))
    return TurnPage(rows[offset : offset + TURNS_PER_PAGE], offset, len(rows), 0 < offset <= begins)


def turns_of_span(rows: Sequence[TurnRow], span_id: str) -> list[TurnRow]:
    """What happened in it or, if nothing did, what it sent to the model again."""
    own = [row for row in rows if row.span_id == span_id]
    return [row for row in own if not row.fold] or own


def quoted_turn(rows: Sequence[TurnRow], quote: str, span_id: str) -> TurnRow | None:
    """The turn that a monitor's evidence is from. History and prompts are never evidence."""
    holding = (
        row
        for row in rows
        if quote and not row.fold and any(quote in s for s in (row.text, row.arguments, row.tool))
    )
    return min(holding, key=lambda row: row.span_id != span_id, default=None)


def _arguments_text(raw: bytes) -> str:
    if raw.startswith(b'"'):
        return msgspec.json.decode(raw, type=str)
    return msgspec.json.format(raw, indent=0).decode() if raw else ""
