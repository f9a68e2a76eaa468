"""The turns of a conversation while its trace is being read."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from tracewatch_analytics.conversation.actors import OWN, Actor
from tracewatch_analytics.conversation.parts import Message
from tracewatch_analytics.conversation.replies import Reply, settle
from tracewatch_analytics.conversation.steps import Step
from tracewatch_analytics.conversation.tool_calls import ToolCalls
from tracewatch_analytics.conversation.turns import Kind, Turn
from tracewatch_analytics.conversation.user_turns import UserTurns


class Setting(NamedTuple):
    """How a model call or a run was prompted."""

    system_prompt: str | None = None
    is_templated: bool = False


class Transcript:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.calls = ToolCalls(steps)
        self.user = UserTurns()
        # Whether the user has spoken, in this trace or in the one that it goes on from.
        self.has_begun = False
        # How many messages models and agents have written.
        self.completions = 0
        self.history: list[Turn] = []
        # An input without words, which stands for the user only if nothing else does.
        self.data: Turn | None = None
        # Those since the user last spoke.
        self.replies: list[Reply] = []
        # What model calls were told that the assistant had said.
        self.resent: set[str] = set()
        self.settings: dict[str | None, Setting] = {}
        # The texts of the system turns, each of which is shown once.
        self.instructions: set[str] = set()
        self._opening: list[Turn] = []
        self._turns: list[Turn] = []
        self._last_delegation: dict[str | None, tuple[str | None, str]] = {}

    def add(self, kind: Kind, text: str, span_id: str | None, actor: Actor) -> Turn:
        self._turns.append(Turn(kind, text, span_id, actor.name, actor.is_other))
        return self._turns[-1]

    def add_user(self, text: str, span_id: str | None, *, from_a_model_call: bool) -> None:
        self._settle_replies()
        self.has_begun = True
        self.user.add(self.add("user", text, span_id, OWN), from_a_model_call=from_a_model_call)

    def add_system(self, text: str, span_id: str | None, actor: Actor) -> None:
        if text and text not in self.instructions:
            self.instructions.add(text)
            is_opening = not self.completions and actor.caller is None
            turn = Turn("system", text, span_id, actor.name, actor.is_other)
            (self._opening if is_opening else self._turns).append(turn)

    def add_delegation(
        self, text: str, span_id: str | None, sender: Actor, recipient: Actor, sub_agent: Actor
    ) -> None:
        """A sub-agent's run and the model call inside it both record each message."""
        if self._last_delegation.get(sub_agent.name) != (sender.name, text):
            self._last_delegation[sub_agent.name] = sender.name, text
            self.add("delegation", text, span_id, sender).recipient = recipient.name

    def add_calls(self, message: Message, span_id: str | None, actor: Actor) -> None:
        """Adds the calls that a message asks for and no span records, and takes its results."""
        if message.requests:
            for call in self.calls.request(message.requests, span_id, actor):
                self.add("tool_call", "", span_id, actor).call = call
            if actor.caller is None:
                self.user.note_work()
        self.calls.answer(message.results, actor)

    def finish(self) -> list[Turn]:
        self.calls.leave_unanswered(OWN)
        self._settle_replies()
        self._turns += [Turn("user", line, None) for line in self.user.unplaced]
        if self.data is not None:
            self.data.kind = "system" if self.has_begun else "user"
        return [*self._opening, *self.history, *filter(None, [self.data]), *self._in_order()]

    def _in_order(self) -> list[Turn]:
        """A tool that ran before the first prompt, such as a search, ran for the words in it."""
        turns = self._turns
        early = list(takewhile(lambda turn: turn.call or turn.other_agent, turns))
        asked = list(takewhile(lambda turn: turn.kind == "user", turns[len(early) :]))
        return [*asked, *early, *turns[len(early) + len(asked) :]]

    def _settle_replies(self) -> None:
        if self.replies:
            settle(self.replies, self.resent)
            self.replies = []
