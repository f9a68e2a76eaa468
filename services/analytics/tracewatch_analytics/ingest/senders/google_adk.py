"""Google's Agent Development Kit."""

import re
from collections.abc import Sequence

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.usage import usage_parts
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Log, Span

REQUEST, RESPONSE = "gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response"
ARGUMENTS, RESULT = "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"
# The span that sums up parallel tool calls, each of which has a span too.
MERGED_TOOLS = "(merged tools)"
CONFIRMATION = "This tool call requires confirmation"
# ADK retells what another agent said and did, in the user's role.
_RETOLD = re.compile(r"For context:(?:\s*$|\n| below is | \[)")


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    # Where a span has no request, or capture is off, an empty object stands in.
    for key in (REQUEST, RESPONSE, RESULT):
        if attributes.get(key) == "{}":
            del attributes[key]
    if attributes.get("gen_ai.tool.name") == MERGED_TOOLS:
        return {"kind": "span"}
    if span.name != "call_llm":
        return {}
    response = unfold_json(attributes.get(RESPONSE))
    usage = response.get("usage_metadata") if type(response) is dict else None
    facts = usage_parts(usage) if type(usage) is dict else {}
    is_own_name = attributes.get("gen_ai.system") == "gcp.vertex.agent"
    return facts | {"kind": "chat"} | ({"provider": None} if is_own_name else {})


def _adapt(span: Span, attributes: Attributes) -> None:
    if attributes.get("gen_ai.tool.name") == MERGED_TOOLS:
        span.input, span.is_aside = None, True
    error = span.output.get("error") if type(span.output) is dict else None
    if span.type == "tool" and type(error) is str and error.startswith(CONFIRMATION):
        span.is_paused, span.status, span.error = True, "OK", None


def _join(spans: dict[str, Span], logs: Sequence[Log]) -> None:
    for span in spans.values():
        messages = span.input.get("contents") if type(span.input) is dict else span.input
        for message in messages if span.type == "generation" and type(messages) is list else ():
            match message:
                case {"role": "user", "parts": [{"text": str(text)} | {"content": str(text)}, *_]}:
                    message["role"] = "assistant" if _RETOLD.match(text) else "user"
                case {"role": "user", "content": [{"text": str(text)}, *_]}:
                    message["role"] = "assistant" if _RETOLD.match(text) else "user"


GOOGLE_ADK = Sender(
    "Google ADK",
    scopes=("gcp.vertex.agent", "openinference.instrumentation.google_adk"),
    marks=(REQUEST, ARGUMENTS, "gcp.vertex.agent.event_id", "gcp.vertex.agent.invocation_id"),
    names={"input": (ARGUMENTS, REQUEST), "output": (RESULT, RESPONSE)},
    find_facts=_find_facts,
    adapt=_adapt,
    join=_join,
    remedies=Remedies(
        text=(
            "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, and leave "
            "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS on."
        )
    ),
)
