"""Tells the user's words from the rest of what a model is sent in the user's role."""

from collections import Counter, deque
from typing import Literal

from tracewatch_analytics.conversation.prompts import Prompt
from tracewatch_analytics.conversation.turns import Turn

# A shorter text may stand inside another by chance.
MIN_QUOTED_CHARACTERS = 20
REMEMBERED_TEXTS = 8

# A new turn of the user's, the turn that is being answered, a prompt that quotes what was said or
# returned, or some other prompt.
Origin = Literal["new", "known", "template", "application"]


class UserTurns:
    def __init__(self) -> None:
        # The turns that are being answered, by their text.
        self._current: dict[str, Turn] = {}
        self._was_answered = False
        # The answer and its system prompt, while the agent has done nothing since.
        self._answer: str | None = None
        self._answer_prompt: str | None = None
        self._recent: deque[str] = deque(maxlen=REMEMBERED_TEXTS)
        # Whether model calls get the user's words as they are, or inside a template.
        self._style: Literal["unknown", "plain", "templated"] = "unknown"
        # Of an input that joins all the user's turns, the lines that no model call has had yet.
        self._unplaced: Counter[str] = Counter()

    @property
    def unplaced(self) -> list[str]:
        return list(self._unplaced.elements())

    def add(self, turn: Turn, *, from_a_model_call: bool) -> None:
        if self._was_answered:
            self._current, self._answer, self._was_answered = {}, None, False
        self._current[turn.text] = turn
        self._remember(turn.text)
        if from_a_model_call:
            self._style = "plain"
        if self._unplaced:
            self._unplaced.subtract(_lines(turn.text))

    def note_answer(self, text: str, system_prompt: str | None) -> None:
        self._answer, self._answer_prompt, self._was_answered = text, system_prompt, True
        self._remember(text)

    def note_work(self, result: object = None) -> None:
        """The agent went on working, so the user has had no turn."""
        self._answer = self._answer_prompt = None
        if type(result) is str:
            self._remember(result)

    def is_current(self, text: str) -> bool:
        return text in self._current

    def origin(self, text: str, prompt: Prompt, span_id: str | None, same_agent: bool) -> Origin:
        follows_answer = bool(prompt.earlier) and prompt.earlier[-1].text == self._answer
        is_same_job = same_agent and (
            self._answer_prompt in (None, prompt.system_prompt) or prompt.form == "text"
        )
        if self.is_current(text) and not follows_answer:
            self._confirm(text, span_id)
            is_said_again = self._answer is not None and is_same_job and not prompt.earlier
            return "new" if is_said_again else "known"
        if self._style == "unknown" and self._split_the_input(text, span_id):
            return "known"
        if self._unplaced[text.partition("\n")[0].strip()] > 0:
            return "new"
        if self._style == "unknown" and any(said in text for said in self._current):
            self._style = "templated"
        if follows_answer and self._style != "templated":
            return "new"
        if self._style == "templated" or any(known in text for known in self._recent):
            return "template"
        return "new" if self._style == "plain" and is_same_job else "application"

    def _remember(self, text: str) -> None:
        if len(text) >= MIN_QUOTED_CHARACTERS:
            self._recent.append(text)

    def _confirm(self, text: str, span_id: str | None) -> None:
        self._style = "plain"
        turn = self._current[text]
        turn.span_id = turn.span_id or span_id

    def _split_the_input(self, text: str, span_id: str | None) -> bool:
        """A trace's input may be all the user's turns, a line each."""
        if len(self._current) != 1:
            return False
        [turn] = self._current.values()
        if not turn.text.startswith(f"{text}\n"):
            return False
        self._unplaced = Counter(_lines(turn.text[len(text) :]))
        turn.text = text
        self._current = {text: turn}
        self._confirm(text, span_id)
        return True


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
