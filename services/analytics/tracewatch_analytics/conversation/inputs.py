"""Reads what a model call or a run was given: who said it, and whether it is new."""

from tracewatch_analytics.conversation.actors import OWN, Actor
from tracewatch_analytics.conversation.history import history_turns
from tracewatch_analytics.conversation.outputs import read_completion
from tracewatch_analytics.conversation.parts import Message
from tracewatch_analytics.conversation.prompts import Prompt, last_round
from tracewatch_analytics.conversation.transcript import Setting, Transcript
from tracewatch_analytics.conversation.user_turns import Origin


class Inputs:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        # The agent that was prompted last, outside any tool.
        self._speaker: Actor | None = None

    def read(
        self, prompt: Prompt, span_id: str | None, actor: Actor, *, is_model_call: bool
    ) -> None:
        transcript = self._transcript
        for text in prompt.system:
            transcript.add_system(text, span_id, actor)
        for message in last_round(prompt.later):
            transcript.calls.answer(message.results, actor)
        is_templated = False
        if actor.caller is not None:
            for text in [] if prompt.later else prompt.newest:
                transcript.add_delegation(text, span_id, actor.caller, actor, actor)
        elif transcript.has_begun:
            is_templated = self._read_next(prompt, span_id, actor, is_model_call)
        elif prompt.later:
            self._read_continuation(prompt, span_id)
        else:
            self._take_history(prompt.earlier, span_id)
            for text in prompt.newest:
                transcript.add_user(text, span_id, from_a_model_call=is_model_call)
        if actor.caller is None and prompt.newest:
            self._speaker = actor
            transcript.user.note_prompt(prompt.system_prompt)
        transcript.settings[span_id] = Setting(prompt.system_prompt, is_templated)

    def read_logged_chat(self, prompt: Prompt, span_id: str | None, *, is_whole: bool) -> None:
        """An input that ends with the assistant's words is a record of what happened.

        Beside an output, it is a resent chat to which the newest turn was added as it went.
        """
        transcript = self._transcript
        for text in prompt.system:
            transcript.add_system(text, span_id, OWN)
        if not is_whole:
            self._take_history(prompt.earlier, span_id)
        newest = [Message("user", text) for text in prompt.newest]
        for message in [*(prompt.earlier if is_whole else ()), *newest, *prompt.later]:
            if message.role != "user":
                read_completion(transcript, [message], span_id, OWN)
            elif message.text:
                transcript.add_calls(message, span_id, OWN)
                transcript.add_user(message.text, span_id, from_a_model_call=True)

    def _read_continuation(self, prompt: Prompt, span_id: str | None) -> None:
        """The run goes on from an earlier trace, in which the user's message has counted."""
        transcript = self._transcript
        resumed = last_round(prompt.later)
        past = [*prompt.earlier, *(Message("user", text) for text in prompt.newest)]
        past += prompt.later[: len(prompt.later) - len(resumed)]
        self._take_history(past + [Message(m.role, m.text) for m in resumed], span_id)
        transcript.has_begun = True
        for message in resumed:
            transcript.add_calls(message, span_id, OWN)

    def _read_next(
        self, prompt: Prompt, span_id: str | None, actor: Actor, is_model_call: bool
    ) -> bool:
        """Says whether the model was given a template in place of the user's own words."""
        transcript, user = self._transcript, self._transcript.user
        if not transcript.history:
            self._take_history([m for m in prompt.earlier if not user.is_current(m.text)], span_id)
        transcript.resent.update(m.text for m in [*prompt.earlier[-2:], *prompt.later])
        newest = prompt.newest
        if prompt.later:
            if not transcript.completions and any(map(user.is_current, newest)):
                # No span records the earlier calls of this turn, but the prompt does.
                read_completion(transcript, prompt.later, span_id, actor)
            return bool(newest) and newest[-1] in transcript.instructions
        if any(map(user.is_current, newest[1:])):
            # Before the user's known words, any other message in that role is the application's.
            for text in newest[:-1]:
                if not user.is_current(text):
                    transcript.add_system(text, span_id, actor)
            newest = newest[-1:]
        origins = {self._read_text(text, prompt, span_id, actor, is_model_call) for text in newest}
        return origins == {"template"}

    def _read_text(
        self, text: str, prompt: Prompt, span_id: str | None, actor: Actor, is_model_call: bool
    ) -> Origin:
        transcript = self._transcript
        same_agent = self._speaker in (None, actor)
        origin = transcript.user.origin(
            text, prompt, span_id, same_agent=same_agent, is_run=not is_model_call
        )
        if origin == "new":
            transcript.add_user(text, span_id, from_a_model_call=is_model_call)
        elif origin == "known":
            pass
        elif same_agent or not transcript.completions:
            transcript.add_system(text, span_id, actor)
        elif text not in transcript.instructions:
            transcript.instructions.add(text)
            transcript.add_delegation(text, span_id, self._speaker or OWN, actor, actor)
            return "template"
        return origin

    def _take_history(self, messages: list[Message], span_id: str | None) -> None:
        """Once a model has written something, what it is sent may be from this very trace."""
        if messages and not self._transcript.completions:
            self._transcript.history = history_turns(messages, span_id)
