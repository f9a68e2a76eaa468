"""The turns of earlier traces, which a chat sends to its model again."""

from collections.abc import Iterable

from tracewatch_analytics.conversation.actors import OWN
from tracewatch_analytics.conversation.parts import Message
from tracewatch_analytics.conversation.tool_calls import ToolCalls
from tracewatch_analytics.conversation.turns import Call, Turn


def history_turns(messages: Iterable[Message], span_id: str | None) -> list[Turn]:
    turns: list[Turn] = []
    calls = ToolCalls(())

    def add_calls(made: Iterable[Call]) -> None:
        turns.extend(Turn("tool_call", "", span_id, history=True, call=call) for call in made)

    for message in messages:
        if message.results:
            add_calls(
                Call(result.tool or "", None, result.value, "failed" if result.failed else "ok")
                for result in calls.answer(message.results, OWN)
            )
        if message.text:
            is_user = message.role == "user"
            turns.append(Turn("user" if is_user else "agent", message.text, span_id, history=True))
        if message.requests:
            add_calls(calls.request(message.requests, None, OWN))
        elif message.role != "tool":
            calls.forget_requests(OWN)
    return turns
