"""The two lines of plain text that stand for a trace in a list."""

from itertools import dropwhile, takewhile

from tracewatch_analytics.conversation.reading import read_conversation
from tracewatch_analytics.conversation.turns import Conversation, Turn
from tracewatch_analytics.traces.opening import decode_current, joined

PREVIEW_CHARACTERS = 200


def previews(conversation: Conversation) -> tuple[str, str]:
    """What the user said last before the agent first acted, and what the agent said last."""
    new = [turn for turn in conversation.turns if not turn.history]
    opening = takewhile(_is_the_users, dropwhile(lambda turn: not _is_the_users(turn), new))
    asked = ["", *(turn.text for turn in opening)][-1]
    answered = next((turn.text for turn in reversed(new) if turn.kind == "agent"), "")
    return _line(asked), _line(answered)


def previews_in(document: bytes) -> tuple[str, str]:
    return previews(read_conversation(joined(decode_current(document))))


def _is_the_users(turn: Turn) -> bool:
    return turn.kind == "user"


def _line(text: str) -> str:
    line = " ".join(text[: 2 * PREVIEW_CHARACTERS].replace("\0", " ").split())
    return line if len(line) <= PREVIEW_CHARACTERS else f"{line[: PREVIEW_CHARACTERS - 1]}…"
