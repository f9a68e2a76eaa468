"""LangChain and LangGraph, through OpenInference, OpenLLMetry, LangSmith, Langfuse or MLflow."""

from typing import Any

from tracewatch_analytics.ingest.senders.metadata import OBJECTS, PREFIXES, unquoted
from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.usage import usage_parts
from tracewatch_analytics.ingest.values import read_label, unfold_json
from tracewatch_analytics.traces.trace import Span

# The entries of a run's metadata that matter here, as attributes.
_AGENT = tuple(f"{prefix}lc_agent_name" for prefix in PREFIXES)
_NODE = tuple(f"{prefix}langgraph_node" for prefix in PREFIXES)
_INTEGRATION = tuple(f"{prefix}ls_integration" for prefix in PREFIXES)
# The nodes of middleware, whose model calls summarise or check a chat and are no part of it.
_HOOKS = (".before_agent", ".before_model", ".after_model", ".after_agent", "_model_hook")


def is_in_metadata(attributes: Attributes) -> bool:
    """OpenInference and MLflow keep the framework's marks inside one JSON attribute."""
    text = attributes.get("metadata")
    return type(text) is str and ('"langgraph_node"' in text or '"ls_integration"' in text)


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    usage = unfold_json(attributes.get("langsmith.metadata.usage_metadata"))
    return usage_parts(usage) if type(usage) is dict else {}


def _adapt(span: Span, attributes: Attributes) -> None:
    """An instrumentor may take a node for an agent, just because its name holds that word."""
    entries = next((unfold_json(attributes[key]) for key in OBJECTS if key in attributes), None)
    entries = entries if type(entries) is dict else {}
    agent = entries.get("lc_agent_name") or unquoted(_first(attributes, _AGENT))
    node = entries.get("langgraph_node") or unquoted(_first(attributes, _NODE))
    is_node = node is not None
    span.is_aside |= span.type == "generation" and str(node).endswith(_HOOKS)
    if "gen_ai.agent.name" not in attributes:
        span.agent = read_label(agent)
        span.is_run = span.type == "span" and span.name == span.agent
        if span.type == "span" and not (
            is_node or span.is_aside or span.name.startswith("Runnable")
        ):
            named = read_label(attributes.get("traceloop.workflow.name"))
            span.workflow = span.workflow or named or span.name
    if span.type == "tool":
        _unwrap_tool_call(span)
    elif "traceloop.span.kind" in attributes:
        span.input, span.output = _inside(span.input, "inputs"), _inside(span.output, "outputs")


def _unwrap_tool_call(span: Span) -> None:
    if type(span.input) is dict and "input_str" in span.input:
        span.input = span.input.get("inputs") or span.input["input_str"]
    output = span.output
    if type(output) is dict and output.keys() <= {"output", "kwargs"}:
        output = output.get("output")
    message = (output.get("kwargs") or output.get("data") or output) if type(output) is dict else {}
    if type(message) is dict and "tool_call_id" in message:
        output = message.get("content")
        if message.get("status") == "error" and span.status == "OK":
            span.status, span.error = "ERROR", output
    elif type(output) is dict and {"update", "goto"} <= output.keys():
        # A Command holds the graph's new state, which is not what the tool answered.
        output = output if output["update"] is None else {"goto": output["goto"]}
    span.output = output


def _inside(value: Any, key: str) -> Any:
    return value[key] if type(value) is dict and key in value and "kwargs" in value else value


def _first(attributes: Attributes, keys: tuple[str, ...]) -> Any:
    return next((attributes[key] for key in keys if key in attributes), None)


LANGCHAIN = Sender(
    "LangChain",
    scopes=(
        *(
            "openinference.instrumentation.langchain",
            "@arizeai/openinference-instrumentation-langchain",
        ),
        *("opentelemetry.instrumentation.langchain", "@traceloop/instrumentation-langchain"),
    ),
    marks=("langsmith.span.kind", *_AGENT, *_NODE, *_INTEGRATION),
    # LangSmith's exporter guesses `gen_ai.system` from the model's name.
    names={"kind": ("langsmith.span.kind",), "provider": ("langsmith.metadata.ls_provider",)},
    find_facts=_find_facts,
    adapt=_adapt,
    default_agents=("LangGraph", "RunnableSequence", "AgentExecutor"),
    remedies=Remedies(
        text=(
            "Unset whichever of these hides the text: OPENINFERENCE_HIDE_INPUTS and _OUTPUTS, "
            "TRACELOOP_TRACE_CONTENT=false, or LANGSMITH_HIDE_INPUTS and _OUTPUTS."
        ),
        usage="Give the chat model stream_usage=True, so that streamed calls report their tokens.",
        name='Pass name="NAME" to create_agent or to compile, or run_name in the config of a run.',
    ),
)
