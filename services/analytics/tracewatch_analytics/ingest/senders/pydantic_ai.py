"""Pydantic AI of any version, and Logfire's own instrumentors."""

from typing import Any

from tracewatch_analytics.ingest.senders.events import read_events
from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.usage import usage_parts
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Span


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    if attributes.get("logfire.span_type") == "pending_span":
        # It announces a span that has begun, which will be sent again under its own id.
        return dict.fromkeys(["kind", "agent", "model"])
    if "agent_name" in attributes:
        return {"kind": "invoke_agent"}
    if "gen_ai.tool.name" in attributes:
        return {"kind": "execute_tool"}
    return _of_a_client(attributes) if "request_data" in attributes else {}


def _of_a_client(attributes: Attributes) -> Attributes:
    """Logfire's instrumentors of OpenAI and Anthropic record the raw request and response."""
    request, response = (unfold_json(attributes.get(f"{n}_data")) for n in ("request", "response"))
    usage = response.get("usage") if type(response) is dict else None
    facts = usage_parts(usage) if type(usage) is dict else {}
    if type(request) is dict and "gen_ai.response.model" not in attributes:
        facts["model"] = request.get("model")
    return facts if "gen_ai.operation.name" in attributes else facts | {"kind": "chat"}


def _adapt(span: Span, attributes: Attributes) -> None:
    is_deferred = type(span.output) is dict and span.output.keys() >= {"calls", "approvals"}
    if is_deferred or "pydantic_ai.tool.deferral.name" in attributes:
        span.is_paused, span.output = True, None
    # Before version 1, a call's events were one JSON attribute.
    listed: Any = unfold_json(attributes.get("events"))
    if type(listed) is list and span.input is None:
        events = [{"name": e.get("event.name"), "attributes": e} for e in listed if type(e) is dict]
        if not read_events(span, events):
            del attributes["events"]


PYDANTIC_AI = Sender(
    "Pydantic AI and Logfire",
    scopes=("pydantic-ai", "logfire"),
    marks=("logfire.msg", "all_messages_events", "pydantic_ai.all_messages"),
    names={
        "agent": ("gen_ai.agent.name", "agent_name"),
        "input": ("gen_ai.input.messages", "tool_arguments", "request_data"),
        "output": ("gen_ai.output.messages", "tool_response", "final_result", "response_data"),
    },
    find_facts=_find_facts,
    adapt=_adapt,
    default_agents=("agent",),
    remedies=Remedies(
        text="Leave include_content on in InstrumentationSettings or instrument_pydantic_ai.",
        name='Pass name="NAME" to the Agent.',
    ),
)
