"""LiveKit Agents. A whole session is one trace, with a span for each turn."""

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.usage import usage_parts
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Span

# Earlier versions have no gen_ai.operation.name.
KINDS = {
    **dict.fromkeys(["agent_turn", "assistant_turn", "user_turn"], "invoke_agent"),
    "agent_session": "invoke_workflow",
    "llm_request": "chat",
    "function_tool": "execute_tool",
}


def _with_and_without_pii(*names: str) -> tuple[str, ...]:
    return tuple(f"lk.{infix}{name}" for name in names for infix in ("pii.", ""))


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    metrics = unfold_json(attributes.get("lk.llm_metrics"))
    facts = usage_parts(metrics) if type(metrics) is dict else {}
    return facts | {"kind": KINDS.get(span.name, "span"), "workflow": None}


def _adapt(span: Span, attributes: Attributes) -> None:
    if attributes.get("lk.function_tool.is_error") is True:
        span.status = "ERROR"
    if span.type == "span" and not span.is_run:
        # A session's housekeeping names the agents that it starts and stops.
        span.agent = None


LIVEKIT = Sender(
    "LiveKit Agents",
    scopes=("livekit",),
    marks=("lk.agent_label", "lk.speech_id", "lk.function_tool.name", "lk.llm_metrics"),
    names={
        "agent": ("gen_ai.agent.name", "lk.agent_label"),
        "tool_name": ("lk.function_tool.name",),
        "input": _with_and_without_pii("user_input", "user_transcript", "function_tool.arguments"),
        "output": _with_and_without_pii("response.text", "function_tool.output"),
    },
    find_facts=_find_facts,
    adapt=_adapt,
    default_agents=("default_agent",),
    remedies=Remedies(
        text="Let the tracer provider have content: pass allow_pii=True to set_tracer_provider.",
        name='Pass id="NAME" to the Agent, or give it a class of its own.',
    ),
)
