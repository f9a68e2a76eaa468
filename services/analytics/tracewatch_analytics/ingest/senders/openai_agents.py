"""The OpenAI Agents SDK, through OpenInference, OpenLLMetry or OpenTelemetry's own instrumentor."""

import re
from typing import Any

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.traces.trace import Span

# OpenTelemetry's instrumentor writes a tool call as a text part that holds its `repr`.
_CALL_AS_TEXT = re.compile(
    r"ResponseFunctionToolCall\(arguments='(.*)', call_id='([^']*)', name='([^']*)'", re.DOTALL
)


def _adapt(span: Span, attributes: Attributes) -> None:
    for message in span.output if type(span.output) is list else ():
        if type(message) is dict and type(message.get("parts")) is list:
            message["parts"] = [_as_call(part) for part in message["parts"]]


def _as_call(part: Any) -> Any:
    text = part.get("content") if type(part) is dict else None
    if type(text) is str and (call := _CALL_AS_TEXT.match(text)):
        return {"type": "tool_call", "id": call[2], "name": call[3], "arguments": call[1]}
    return part


OPENAI_AGENTS = Sender(
    "OpenAI Agents SDK",
    scopes=(
        "openinference.instrumentation.openai_agents",
        "opentelemetry.instrumentation.openai_agents",
        "logfire.openai_agents",
    ),
    adapt=_adapt,
    default_agents=("Agent workflow", "Agent Workflow", "OpenAI Agent"),
    remedies=Remedies(
        text=(
            "Leave trace_include_sensitive_data on in RunConfig, and unset "
            "OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA."
        ),
        usage="Give the agent ModelSettings(include_usage=True).",
        name='Pass name="NAME" to the Agent.',
    ),
)
