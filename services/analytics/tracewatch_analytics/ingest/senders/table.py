"""Every sender that is known, and which of them a span is from."""

from collections.abc import Sequence
from functools import lru_cache

from tracewatch_analytics.ingest.senders import langchain, mcp
from tracewatch_analytics.ingest.senders.any_agent import ANY_AGENT
from tracewatch_analytics.ingest.senders.claude_code import CLAUDE_CODE
from tracewatch_analytics.ingest.senders.crewai import CREWAI
from tracewatch_analytics.ingest.senders.google_adk import GOOGLE_ADK
from tracewatch_analytics.ingest.senders.langfuse import LANGFUSE
from tracewatch_analytics.ingest.senders.livekit import LIVEKIT
from tracewatch_analytics.ingest.senders.llamaindex import LLAMAINDEX
from tracewatch_analytics.ingest.senders.mlflow import MLFLOW
from tracewatch_analytics.ingest.senders.openai_agents import OPENAI_AGENTS
from tracewatch_analytics.ingest.senders.pydantic_ai import PYDANTIC_AI
from tracewatch_analytics.ingest.senders.sender import Remedies, Sender
from tracewatch_analytics.ingest.senders.smolagents import SMOLAGENTS
from tracewatch_analytics.ingest.senders.strands import STRANDS
from tracewatch_analytics.ingest.senders.vercel import VERCEL
from tracewatch_analytics.traces.trace import Span, Trace

SEMANTIC_KERNEL = Sender(
    "Semantic Kernel",
    scopes=("semantic_kernel", "Microsoft.SemanticKernel"),
    remedies=Remedies(
        text=(
            "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and "
            "export its logs here too."
        ),
        usage="Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS=true.",
        name='Pass name="NAME" to the agent.',
    ),
)
_BARE_CALLS = (
    " Model calls that arrive as traces of their own may also repeat those of a framework's "
    "instrumentor, and count twice: then keep only that one."
)
OPENINFERENCE = Sender(
    "OpenInference",
    marks=("openinference.span.kind",),
    remedies=Remedies(
        text="Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS.",
        name=Remedies().name + _BARE_CALLS,
    ),
)
OPENLLMETRY = Sender(
    "OpenLLMetry",
    scopes=("traceloop", "@traceloop", "opentelemetry.instrumentation.openai.v1"),
    marks=("traceloop.span.kind", "llm.request.type"),
    remedies=Remedies(
        text="Unset TRACELOOP_TRACE_CONTENT.",
        name='Decorate the function that answers with @agent(name="NAME").' + _BARE_CALLS,
    ),
)
ANTHROPIC = Sender(
    "Anthropic SDK",
    scopes=("com.anthropic.sdk",),
    remedies=Remedies(
        text="Set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content.",
        name=(
            "If a framework's instrumentor records these calls too, they count twice: set "
            f"ANTHROPIC_OPEN_TELEMETRY=false. Otherwise: {Remedies().name}"
        ),
    ),
)
# Stands for a trace in which an agent is only built or connected, and does not run.
SET_UP = Sender("Set-up")
# These two are what is left when no other sender matches.
OPENTELEMETRY = Sender(
    "OpenTelemetry",
    remedies=Remedies(
        text=(
            "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true (SPAN_ONLY with the "
            "latest conventions) and export logs here too. In spans of your own, set "
            "gen_ai.input.messages and gen_ai.output.messages."
        )
    ),
)
NATIVE = Sender(
    "Tracewatch JSON",
    remedies=Remedies(
        text="Send the user's message as the trace's input, and the answer as its output.",
        usage="Send a span of the type generation, with its model and usage, for each model call.",
        name="Send your agent's own name as the trace's name.",
    ),
)

# The first that matches is a trace's sender, so a framework comes before what carries its spans.
SENDERS = (
    *(langchain.LANGCHAIN, OPENAI_AGENTS, STRANDS, GOOGLE_ADK, SMOLAGENTS, LLAMAINDEX, CREWAI),
    *(CLAUDE_CODE, SEMANTIC_KERNEL, LIVEKIT, PYDANTIC_AI, VERCEL, ANY_AGENT, MLFLOW, LANGFUSE),
    *(OPENINFERENCE, OPENLLMETRY, ANTHROPIC, OPENTELEMETRY, NATIVE, mcp.MCP),
)
BY_NAME = {sender.name: sender for sender in SENDERS}
DEFAULT_AGENTS = frozenset(name for sender in SENDERS for name in sender.default_agents)
LOG_NAMES = frozenset(name for sender in SENDERS for name in sender.log_names)
_MARKS = frozenset(mark for sender in SENDERS for mark in sender.marks)


def senders_of(span: Span) -> tuple[Sender, ...]:
    attributes = span.attributes or {}
    marks = _MARKS.intersection(attributes)
    if (head := span.name[: span.name.find(".") + 1]) in _MARKS:
        marks |= {head}
    if "metadata" in attributes and langchain.is_in_metadata(attributes):
        marks |= {langchain.LANGCHAIN.marks[0]}
    return _matching(span.scope or "", marks)


def sender_of(trace: Trace) -> Sender:
    if trace.is_native:
        return NATIVE
    if only_sets_up(trace.spans):
        return SET_UP
    return next((each for each in senders_in(trace) if each is not mcp.MCP), OPENTELEMETRY)


def senders_in(trace: Trace) -> list[Sender]:
    names = {span.sender for span in trace.spans}
    return [sender for sender in SENDERS if sender.name in names]


def only_sets_up(spans: Sequence[Span]) -> bool:
    first = spans[0].attributes if spans and spans[0].parent_id is None else None
    if not first or (
        first.get("gen_ai.operation.name") != "create_agent"
        and first.get(mcp.METHOD, mcp.CALL) == mcp.CALL
    ):
        return False
    return all(span.type == "span" and not span.is_run for span in spans)


@lru_cache(1024)
def _matching(scope: str, marks: frozenset[str]) -> tuple[Sender, ...]:
    return tuple(s for s in SENDERS if scope.startswith(s.scopes) or not marks.isdisjoint(s.marks))
