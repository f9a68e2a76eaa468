"""Reads a trace as one conversation. The result depends only on the trace."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracewatch_analytics.conversation.actors import OWN, Actor, find_actors, with_adopted_runs
from tracewatch_analytics.conversation.inputs import Inputs
from tracewatch_analytics.conversation.messages import (
    WHOLE_CHAT,
    read_input,
    read_output,
    result_text,
)
from tracewatch_analytics.conversation.outputs import read_answer, read_completion
from tracewatch_analytics.conversation.parts import Message
from tracewatch_analytics.conversation.prompts import Prompt
from tracewatch_analytics.conversation.steps import Step, steps_of
from tracewatch_analytics.conversation.transcript import Transcript
from tracewatch_analytics.conversation.turns import Conversation, Turn
from tracewatch_analytics.traces.trace import Span, Trace
from tracewatch_analytics.traces.tree import parents_of


def read_conversation(trace: Trace) -> Conversation:
    parents = with_adopted_runs(trace, parents_of(trace))
    actors = find_actors(trace, parents)
    steps = list(steps_of(trace, parents, actors))
    turns = _Reader(steps, parents).read(*_own_text(trace, steps, actors))
    if not any(step.span.type == "generation" for step in steps):
        turns = turns or _stopped_by_a_guardrail(trace)
    return Conversation(turns, _is_unfinished(trace, turns))


def _own_text(trace: Trace, steps: Sequence[Step], actors: Mapping[str, Actor]) -> tuple[Any, Any]:
    """An OpenTelemetry trace borrows its text from its spans, and then it is read there.

    What it has borrowed from a retriever or a guardrail is not read at all.
    """
    if trace.is_native:
        return trace.input, trace.output
    lenders = trace.spans
    talkers = (step.span for step in steps if step.span.type != "tool")
    if all(span.input is None and span.output is None for span in talkers):
        lenders = [s for s in lenders if s.parent_id and actors.get(s.id, OWN).is_aside]
    return (
        None if any(trace.input == span.input for span in lenders) else trace.input,
        None if any(trace.output == span.output for span in lenders) else trace.output,
    )


def _stopped_by_a_guardrail(trace: Trace) -> list[Turn]:
    """Then only the guardrail's own model call has the user's words."""
    prompts = ((span, Prompt.of_span(span)) for span in trace.spans if span.type == "generation")
    span, prompt = next(((s, p) for s, p in prompts if p.form == "chat"), (None, None))
    return [Turn("user", text, span.id) for text in prompt.newest] if span and prompt else []


def _is_unfinished(trace: Trace, turns: Sequence[Turn]) -> bool:
    if trace.status != "OK":
        return trace.status is None
    if trace.is_paused or (trace.root_span_id and trace.ended_at is None):
        return True
    if pauses := [span.ended_at or span.started_at for span in trace.spans if span.is_paused]:
        # A model call after the pause shows that the run was resumed within this trace.
        paused_at = max(pauses)
        return not any(s.type == "generation" and s.started_at > paused_at for s in trace.spans)
    return any(turn.call and turn.call.outcome == "pending" for turn in turns)


class _Reader:
    def __init__(self, steps: Sequence[Step], parents: dict[str, str | None]) -> None:
        self._steps = steps
        self._parents = parents
        self._transcript = Transcript(steps)
        self._inputs = Inputs(self._transcript)
        # Of the model calls that talk with the user and record their prompt.
        self._prompted = [
            span
            for span, actor, is_end in steps
            if span.type == "generation" and span.input is not None and not (is_end or actor.caller)
        ]
        # For each open run, the completions that came before it and what it was asked.
        self._runs: dict[str | None, tuple[int, list[str]]] = {}
        self._runs_with_input = 0
        self._held: dict[str, Sequence[Message]] = {}
        self._last_completion: tuple[Span, Sequence[Message]] | None = None

    def read(self, given: Any, returned: Any) -> list[Turn]:
        """Takes the trace's own input and output."""
        prompt = Prompt.of(read_input(given))
        if prompt.form == "chat" and type(given) is dict and WHOLE_CHAT in given:
            self._inputs.read_logged_chat(prompt, None, is_whole=True)
            prompt = Prompt.of(read_input(None))
        self._begin_run(prompt, None, OWN, has_output=bool(returned))
        self._runs_with_input += given is not None
        for span, actor, is_end in self._steps:
            if span.type == "tool":
                self._read_tool(span, actor)
            elif span.type == "generation" and is_end:
                self._read_completion(span, self._held.pop(span.id, ()), actor)
            elif span.type == "generation":
                self._begin_model_call(span, actor)
            elif is_end:
                self._runs_with_input -= span.input is not None
                self._end_run(span.input, span.output, span.id, actor)
            else:
                self._runs_with_input += span.input is not None
                self._begin_run(Prompt.of_span(span), span.id, actor, has_output=bool(span.output))
        self._runs_with_input = 0
        self._end_run(given, returned, None, OWN)
        self._mark_an_unrecorded_answer()
        return self._transcript.finish()

    def _read_tool(self, span: Span, actor: Actor) -> None:
        transcript = self._transcript
        transcript.add("tool_call", "", span.id, actor).call = transcript.calls.of_span(span)
        if actor.caller is None:
            transcript.user.note_work(span.output)

    def _begin_model_call(self, span: Span, actor: Actor) -> None:
        prompt = Prompt.of_span(span)
        if prompt.form == "data":
            prompt.newest.clear()
        self._inputs.read(prompt, span.id, actor, is_model_call=True)
        written = Prompt.of(read_output(span.output)).later
        # Some frameworks run the tools inside the span of the call that asked for them.
        if any(message.requests for message in written):
            self._read_completion(span, written, actor)
        else:
            self._held[span.id] = written

    def _read_completion(self, span: Span, messages: Sequence[Message], actor: Actor) -> None:
        if messages and not self._is_recorded_twice(span, messages):
            self._transcript.calls.forget_requests(actor)
            read_completion(self._transcript, messages, span.id, actor)
        self._last_completion = (span, messages) if messages else self._last_completion

    def _begin_run(
        self, prompt: Prompt, span_id: str | None, actor: Actor, *, has_output: bool
    ) -> None:
        """A run is the trace itself, an agent's span, or a span around the model calls."""
        transcript = self._transcript
        self._runs[span_id] = transcript.completions, prompt.newest
        is_first = not (transcript.has_begun or actor.caller)
        if prompt.form == "data":
            if prompt.newest and is_first and transcript.data is None:
                transcript.data = Turn("user", prompt.newest[0], span_id)
            prompt.newest.clear()
        elif is_first and self._prompted and (prompt.later or self._is_the_last_turn(prompt)):
            return  # The model calls tell it in order.
        elif is_first and prompt.later:
            self._inputs.read_logged_chat(prompt, span_id, is_whole=not has_output)
            return
        self._inputs.read(prompt, span_id, actor, is_model_call=False)

    def _end_run(self, given: Any, returned: Any, span_id: str | None, actor: Actor) -> None:
        transcript = self._transcript
        completions_before, asked = self._runs.pop(span_id)
        has_completions = transcript.completions > completions_before
        if asked and actor.caller is None:
            transcript.user.note_run_ended(asked)
        # An output may be a whole chat, of which only what follows the user's last words is new.
        chat = Prompt.of(read_output(returned, given))
        written = chat.later
        if chat.newest and not (transcript.has_begun or actor.caller):
            self._inputs.read(chat._replace(later=[]), span_id, actor, is_model_call=False)
        if not written:
            return
        last = written[-1]
        is_said = bool(transcript.replies) and transcript.replies[-1].turn.text == last.text
        if not (has_completions or is_said):
            read_completion(transcript, written, span_id, actor)
        transcript.calls.confirm(result for message in written for result in message.results)
        text = last.text if self._runs_with_input else last.text or _returned_directly(written)
        if actor.caller is None and text and not last.requests:
            reply = read_answer(transcript, text, span_id, actor, is_data=chat.form == "data")
            reply.is_shown |= not self._runs_with_input

    def _mark_an_unrecorded_answer(self) -> None:
        """A last model call that wrote tokens did answer, though the sender kept no words of it.

        So did a run that records no output and chose to end on a tool's result.
        """
        work = (step for step in reversed(self._steps) if step.span.type != "span")
        span, actor, _ = next((step for step in work if step.actor.caller is None), (None, OWN, 0))
        if span is None or span.status != "OK" or self._transcript.replies:
            return
        if span.type == "tool":
            runs = [step.span for step in self._steps if step.span.is_run]
            has_answered = bool(runs and span.output) and all(map(_ended_well_without_text, runs))
        else:
            has_answered = span.output is None and bool(span.usage and span.usage.output_tokens)
        if has_answered and not span.is_paused:
            self._transcript.add("agent", "", span.id, actor)

    def _is_the_last_turn(self, prompt: Prompt) -> bool:
        """An application that keeps a whole chat in one trace may set its input anew each turn."""
        if len(self._prompted) < 2 or not prompt.newest:
            return False
        first = Prompt.of_span(self._prompted[0]).newest
        if not first or prompt.newest[-1] in first[-1]:
            return False
        last = Prompt.of_span(self._prompted[-1])
        return last.newest == prompt.newest and any(m.text == first[-1] for m in last.earlier)

    def _is_recorded_twice(self, span: Span, messages: Sequence[Message]) -> bool:
        """Two instrumentors around one call give the same completion at the same time."""
        if self._last_completion is None:
            return False
        other, its_messages = self._last_completion
        is_nested = span.id == self._parents[other.id] or other.id == self._parents[span.id]
        if not is_nested and not (
            span.ended_at
            and other.ended_at
            and max(span.started_at, other.started_at) < min(span.ended_at, other.ended_at)
        ):
            return False
        return _gist(messages) == _gist(its_messages)


def _returned_directly(written: Sequence[Message]) -> str:
    """A run may give a tool's result as its answer, once every request has had its own."""
    requests = sum(len(message.requests) for message in written)
    results = [result for message in written for result in message.results]
    is_over = written[-1].results and len(results) == requests and not results[-1].failed
    return result_text(results[-1].value) if is_over else ""


def _ended_well_without_text(run: Span) -> bool:
    has_ended_well = run.status == "OK" and run.ended_at is not None
    return has_ended_well and run.input is None and run.output is None


def _gist(messages: Sequence[Message]) -> tuple[str, list[str]]:
    text = "".join(message.text for message in messages)
    return text, [request.tool for message in messages for request in message.requests]
