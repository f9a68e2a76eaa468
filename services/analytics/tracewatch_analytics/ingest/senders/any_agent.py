"""any-agent, which writes the tool calls that a model asks for in place of its reply."""

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.traces.trace import Span

# Calling one of these tools is how the agent answers.
ANSWERING_TOOLS = ("final_answer", "final_output")


def _adapt(span: Span, attributes: Attributes) -> None:
    if span.tool_name in ANSWERING_TOOLS and span.status == "OK":
        span.type, span.tool_name, span.is_aside = "span", None, True
    elif span.type == "generation":
        match span.output:
            case [{"tool.name": name, "tool.args": given}] if name in ANSWERING_TOOLS:
                span.output = given
            case [{"tool.name": _}, *_]:
                asked = [call for call in span.output if type(call) is dict]
                calls = [{"name": c.get("tool.name"), "args": c.get("tool.args")} for c in asked]
                span.output = [{"role": "assistant", "tool_calls": calls}]


ANY_AGENT = Sender(
    "any-agent",
    scopes=("any_agent",),
    marks=("gen_ai.output",),
    adapt=_adapt,
    default_agents=("any_agent",),
    remedies=Remedies(name='Pass name="NAME" to AgentConfig.'),
)
