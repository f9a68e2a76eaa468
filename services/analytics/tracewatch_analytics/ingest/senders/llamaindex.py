"""LlamaIndex, through OpenInference."""

import re
from collections.abc import Sequence

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.traces.trace import Log, Span

# The steps of a workflow record its events as their `repr`, and nothing else names the agent.
_AGENT_NAME = re.compile(r"current_agent_name='([^']+)'")
AGENT_STEPS = (".init_run", ".run_agent_step", ".call_tool")
DEFAULT_AGENTS = ("Agent", "FunctionAgent", "ReActAgent", "CodeActAgent", "AgentWorkflow")


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    """Every method of a model's class is marked as a model call, also those that make none."""
    return {"kind": "span"} if "._prepare" in span.name else {}


def _adapt(span: Span, attributes: Attributes) -> None:
    if span.type == "tool":
        if type(span.input) is dict and span.input.keys() <= {"args", "kwargs"}:
            span.input = span.input.get("kwargs") or span.input.get("args")
        if type(span.output) is dict and "raw_output" in span.output:
            is_error, span.output = span.output.get("is_error"), span.output["raw_output"]
            span.status = "ERROR" if is_error else span.status
    elif span.name.endswith(AGENT_STEPS):
        span.is_run = False
        named = _AGENT_NAME.findall(f"{span.input}{span.output}")
        span.agent = named[-1] if named else None
    elif span.type == "span":
        # A class with "Agent" in its name makes each of its methods an agent's span.
        span.agent, span.is_run = None, False
        if type(span.input) is dict and "init_state" in span.input:
            attributes["input.value"], span.input = span.input, None
            span.workflow = span.name.removesuffix(".run")


def _join(spans: dict[str, Span], logs: Sequence[Log]) -> None:
    """A step that names no agent is that of the step before it."""
    current: dict[str | None, str | None] = {}
    for span in spans.values():
        if span.name.endswith(AGENT_STEPS):
            span.agent = current[span.parent_id] = span.agent or current.get(span.parent_id)


LLAMAINDEX = Sender(
    "LlamaIndex",
    scopes=("openinference.instrumentation.llama_index",),
    find_facts=_find_facts,
    adapt=_adapt,
    join=_join,
    default_agents=DEFAULT_AGENTS,
    remedies=Remedies(
        text="Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS.",
        usage=(
            "LlamaIndex's agents stream by default. Give the model "
            'additional_kwargs={"stream_options": {"include_usage": True}}, or the agent '
            "streaming=False."
        ),
        name='Pass name="NAME" to the agent.',
    ),
)
