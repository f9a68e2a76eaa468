"""What a list shows of a trace's conversation."""

from itertools import dropwhile, takewhile
from typing import NamedTuple

from tracewatch_analytics.conversation.messages import read_input, read_output
from tracewatch_analytics.conversation.prompts import Prompt
from tracewatch_analytics.conversation.reading import read_conversation
from tracewatch_analytics.conversation.turns import Turn
from tracewatch_analytics.traces.opening import decode_current, joined
from tracewatch_analytics.traces.trace import Trace

PREVIEW_CHARACTERS = 200


class Preview(NamedTuple):
    # What the user said last before the agent first acted, and what the agent said last.
    asked: str
    answered: str
    has_text: bool


def preview_of(trace: Trace) -> Preview:
    """Every trace is previewed as it loads, so its spans are read only if its root leaves doubt."""
    if stated := _stated_by_the_root(trace):
        return stated
    conversation = read_conversation(trace)
    new = [turn for turn in conversation.turns if not turn.history]
    opening = takewhile(_is_the_users, dropwhile(lambda turn: not _is_the_users(turn), new))
    asked = ["", *(turn.text for turn in opening)][-1]
    answered = next((turn.text for turn in reversed(new) if turn.kind == "agent"), "")
    return Preview(_line(asked), _line(answered), conversation.has_text)


def previews_in(document: bytes) -> tuple[str, str]:
    return preview_of(joined(decode_current(document)))[:2]


def _stated_by_the_root(trace: Trace) -> Preview | None:
    if not trace.is_native:
        root = next((span for span in trace.spans if span.id == trace.root_span_id), None)
        if (
            root is None
            or root.type != "span"
            or root.is_aside
            or None in (root.input, root.output)
        ):
            return None
    given = Prompt.of(read_input(trace.input))
    if given.form == "data" or given.later or not given.newest:
        return None
    returned = Prompt.of(read_output(trace.output, trace.input))
    last = returned.later[-1] if returned.later else None
    if returned.form == "data" or last is None or last.requests or not last.text:
        return None
    return Preview(_line(given.newest[-1]), _line(last.text), True)


def _is_the_users(turn: Turn) -> bool:
    return turn.kind == "user"


def _line(text: str) -> str:
    line = " ".join(text[: 2 * PREVIEW_CHARACTERS].replace("\0", " ").split())
    return line if len(line) <= PREVIEW_CHARACTERS else f"{line[: PREVIEW_CHARACTERS - 1]}…"
