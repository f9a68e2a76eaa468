"""Short ways to write traces, and a conversation as lines of text to compare."""

from tests.analytics.ingest.exports import export
from tests.support.conversations import NOW, read
from tracewatch.traces.v1 import conversation_pb2 as pb
from tracewatch_analytics.conversation.protos import conversation_in
from tracewatch_analytics.otlp.export import read_export
from tracewatch_common.protos import enum_words

KINDS, OUTCOMES = enum_words(pb.TurnKind.DESCRIPTOR), enum_words(pb.CallOutcome.DESCRIPTOR)


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


def assistant(text, *tools):
    calls = [{"id": tool, "function": {"name": tool, "arguments": '{"n": 7}'}} for tool in tools]
    return {"role": "assistant", "content": text, "tool_calls": calls}


def result(tool, text):
    return {"role": "tool", "tool_call_id": tool, "content": text}


def chat(given, returned=None, **fields):
    return {"name": "chat", "type": "generation", "input": given, "output": returned, **fields}


def tool(name, output=None, **fields):
    return {"name": name, "type": "tool", "input": {"n": 7}, "output": output, **fields}


def native(given=None, *spans, output=None, **fields):
    return read({"input": given, "output": output, "spans": list(spans), **fields})


def otlp(*spans, **options):
    [arrival] = read_export(export(*spans, **options), NOW).arrivals
    return conversation_in(arrival.document)


def lines(conversation):
    return [_line(turn) for turn in conversation.turns]


def _line(turn):
    what = KINDS[turn.kind]
    if turn.HasField("call"):
        what = f"{turn.call.tool}({turn.call.arguments.decode()}) {OUTCOMES[turn.call.outcome]}"
    who = f"{turn.agent_name} " * turn.other_agent
    return f"{'earlier ' * turn.history}{who}{what}: {turn.text}".strip()
