"""Tells the user's words from the rest of what a model is sent in the user's role."""

from collections import Counter, deque
from typing import Literal

from tracewatch_analytics.conversation.prompts import Prompt
from tracewatch_analytics.conversation.replies import is_react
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
        self._was_answered = self._awaits_a_run = self._is_a_runs_input = False
        # The answer, while the agent has done nothing since.
        self._answer: str | None = None
        # The latest system prompt. A call under another does another job, such as routing.
        self._job: str | None = None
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
        self._current[turn.text], self._awaits_a_run = turn, False
        self._is_a_runs_input = not from_a_model_call
        self._remember(turn.text)
        if from_a_model_call:
            self._style = "plain"
        elif self._style == "templated":
            self._style = "unknown"
        if self._unplaced:
            self._unplaced.subtract(_lines(turn.text))

    def note_prompt(self, system_prompt: str | None) -> None:
        self._job = system_prompt or self._job

    def note_answer(self, text: str) -> None:
        self._answer, self._was_answered = text, True
        self._remember(text)

    def note_work(self, result: object = None) -> None:
        """The agent went on working, so the user has had no turn."""
        self._answer = None
        if type(result) is str:
            self._remember(result)

    def is_current(self, text: str) -> bool:
        return text in self._current

    def note_run_ended(self, its_input: list[str]) -> None:
        """After a run that the user's words began, the next run's input is the user's too."""
        self._awaits_a_run = any(map(self.is_current, its_input))

    def origin(
        self, text: str, prompt: Prompt, span_id: str | None, *, same_agent: bool, is_run: bool
    ) -> Origin:
        before = prompt.earlier[-1] if prompt.earlier else None
        follows_answer = before is not None and before.text == self._answer
        is_same_job = same_agent and prompt.system_prompt in (None, self._job)
        if self.is_current(text) and not follows_answer:
            self._confirm(text, span_id)
            has_had_a_turn = self._answer is not None and is_same_job and before is None
            return "new" if has_had_a_turn and self._may_be_repeated(text, is_run) else "known"
        if self._style == "unknown" and self._split_the_input(text, span_id):
            return "known"
        if self._unplaced[text.partition("\n")[0].strip()] > 0:
            return "new"
        is_wrapped = any(said in text for said in self._current)
        if self._style == "unknown" and is_wrapped:
            self._style = "templated"
        if follows_answer and self._style != "templated":
            return "new"
        if any(known in text for known in self._recent):
            return "template"
        if self._style == "templated":
            is_next_run = is_run and self._awaits_a_run and is_same_job and not is_wrapped
            return "new" if is_next_run else "template"
        # Some frameworks hand a model its tools' results, or reminders, in the user's role.
        is_working = before is not None and bool(
            before.requests or before.results or is_react(before.text)
        )
        return "new" if self._style == "plain" and is_same_job and not is_working else "application"

    def _may_be_repeated(self, text: str, is_run: bool) -> bool:
        """A user says "yes" twice. An application gives one question to several model calls."""
        if (is_run and self._awaits_a_run) or self._unplaced[text] > 0:
            return True
        return not self._is_a_runs_input and len(text) < MIN_QUOTED_CHARACTERS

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
