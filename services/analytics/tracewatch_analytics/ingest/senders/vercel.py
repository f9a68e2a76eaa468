"""Vercel's AI SDK."""

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.usage import usage_parts
from tracewatch_analytics.ingest.values import read_label, unfold_json
from tracewatch_analytics.traces.trace import Span

RUNS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    """Up to version 5, only the provider's own metadata has Anthropic's cache writes."""
    match unfold_json(attributes.get("ai.response.providerMetadata")):
        case {"anthropic": {"usage": {"input_tokens": int()} as usage}}:
            parts = usage_parts(usage)
            return parts | {"total": None, "excludes_cache": True}
        case {"anthropic": dict(usage)} | {"bedrock": {"usage": dict(usage)}}:
            is_split = "ai.usage.inputTokenDetails.noCacheTokens" in attributes
            return {} if is_split else usage_parts(usage) | {"excludes_cache": True}
        case {"openai": dict(details)}:
            cached = details.get("cachedPromptTokens")
            return usage_parts(details) | ({"cache_read": cached} if cached else {})
        case {"openrouter": {"usage": dict(usage)}} | {"gateway": dict(usage)}:
            return {"cost": usage.get("cost")}
    return {}


def _adapt(span: Span, attributes: Attributes) -> None:
    if attributes.get("ai.operationId") in RUNS:
        span.is_run = True
        span.agent = span.agent or read_label(attributes.get("ai.telemetry.functionId"))
    requests = unfold_json(attributes.pop("ai.response.toolCalls", None))
    match span.output:
        case [{"toolName": _}, *_] if span.type != "tool":
            requests, span.output = span.output, None
    if requests:
        span.output = {"role": "assistant", "content": span.output, "tool_calls": requests}


VERCEL = Sender(
    "Vercel AI SDK",
    scopes=("gen_ai",),
    marks=("ai.operationId",),
    find_facts=_find_facts,
    adapt=_adapt,
    remedies=Remedies(
        text="Leave recordInputs and recordOutputs on in the call's telemetry settings.",
        usage="Give an OpenAI-compatible provider includeUsage: true.",
        name='Set functionId: "NAME" in the call\'s telemetry settings.',
    ),
)
