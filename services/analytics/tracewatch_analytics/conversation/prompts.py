"""A chat as one model call or one run is given it."""

from collections.abc import Sequence
from typing import NamedTuple

from tracewatch_analytics.conversation.messages import Form, Said, read_input
from tracewatch_analytics.conversation.parts import Message, text_of_parts
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Span

INSTRUCTIONS = "gen_ai.system_instructions"


class Prompt(NamedTuple):
    """The messages, cut at the last unbroken run of those in the user's role."""

    system: list[str]
    earlier: list[Message]
    newest: list[str]
    # What the assistant and its tools have added since.
    later: list[Message]
    form: Form

    @classmethod
    def of(cls, said: Said) -> "Prompt":
        system, chat = [], []
        for message in said.messages:
            if message.role == "system":
                system.append(message.text)
            # A user's message marks a turn even when its text was not recorded.
            elif message.text or message.role == "user" or message.requests or message.results:
                chat.append(message)
        end = len(chat)
        while end and chat[end - 1].role != "user":
            end -= 1
        start = end
        while start and chat[start - 1].role == "user":
            start -= 1
        newest = [message.text for message in chat[start:end] if message.text]
        system += [message.text for message in said.history if message.role == "system"]
        earlier = [message for message in said.history if message.role != "system"] + chat[:start]
        return cls(list(filter(None, system)), earlier, newest, chat[end:], said.form)

    @classmethod
    def of_span(cls, span: Span) -> "Prompt":
        prompt = cls.of(read_input(span.input))
        if span.attributes and INSTRUCTIONS in span.attributes:
            text = text_of_parts(unfold_json(span.attributes[INSTRUCTIONS]))
            prompt.system[:0] = [text] if text else []
        if len(prompt.later) == 1 and _is_prefill(prompt.later[0]):
            prompt.later.clear()
        return prompt

    @property
    def system_prompt(self) -> str | None:
        return "\n".join(self.system) or None


def last_round(messages: Sequence[Message]) -> Sequence[Message]:
    """The results at the end, with the requests that they answer."""
    start = len(messages)
    while start and messages[start - 1].role == "tool":
        start -= 1
    while 0 < start < len(messages) and messages[start - 1].requests:
        start -= 1
    return messages[start:]


def _is_prefill(message: Message) -> bool:
    """The unfinished start of an answer, which the model is to continue."""
    is_plain = message.role == "assistant" and not message.requests
    return is_plain and message.text.endswith(tuple('{[<>:(`"'))
