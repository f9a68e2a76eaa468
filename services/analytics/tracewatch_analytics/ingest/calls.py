"""The model, provider and usage of a call, from attributes in any of the conventions."""

import re
from collections.abc import Mapping
from typing import Any

from tracewatch_analytics.ingest.usage import count_usage, usage_names, usage_parts
from tracewatch_analytics.ingest.values import read_label
from tracewatch_analytics.ingest.vocabulary import Names, Vocabulary
from tracewatch_analytics.traces.trace import Span

_USAGE_NAMES = usage_names(
    "gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.", "anthropic.usage."
)
CALL_NAMES: Names = {
    "model": (
        *("gen_ai.response.model", "ai.response.model", "llm.model_name", "gen_ai.request.model"),
        *("ai.model.id", "embedding.model_name", "langfuse.observation.model.name"),
    ),
    "provider": (
        *("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"),
        "ai.model.provider",
    ),
    "port": ("server.port", "gen_ai.openai.api_base"),
    **_USAGE_NAMES,
    "cost": (*_USAGE_NAMES["cost"], "llm.cost.total", "gen_ai.cost.total_cost", "operation.cost"),
    # A request may be served on a lower tier than it asked for, so the response's comes first.
    "service_tier": (
        *("openai.response.service_tier", "gen_ai.openai.response.service_tier"),
        *("gen_ai.response.service_tier", *_USAGE_NAMES["service_tier"]),
        *("openai.request.service_tier", "gen_ai.openai.request.service_tier"),
    ),
}
# Vercel's AI SDK names the provider's API as well: "openai.chat".
API_SUFFIX = re.compile(r"\.(chat|responses|messages|completion|embedding|generative-ai)$")
# Ollama is often called through OpenAI's client, and then only its port tells who answered.
OLLAMA_PORT = re.compile(r"(^|:)11434(/|$)")

_VOCABULARY = Vocabulary(CALL_NAMES)


def read_call(span: Span, own_usage: Mapping[str, Any] | None) -> None:
    """Fills in what a native span's own fields leave open from its attributes."""
    facts = _VOCABULARY.read(span.attributes) if span.attributes else {}
    if own_usage and (parts := usage_parts(own_usage)):
        shared = {name: facts[name] for name in ("total", "cost", "service_tier") if name in facts}
        model = span.model or read_label(facts.get("model"))
        span.usage = count_usage(shared | parts, model)
    if facts:
        apply_call(span, facts)


def apply_call(span: Span, facts: Mapping[str, Any]) -> None:
    """`facts` has the keys of `CALL_NAMES`. What the span has already stays."""
    if "model" in facts:
        span.model = span.model or read_label(facts["model"])
    if "port" in facts and span.model and OLLAMA_PORT.search(str(facts["port"])):
        span.provider = span.provider or "ollama"
    if "provider" in facts and not span.provider:
        span.provider = API_SUFFIX.sub("", read_label(facts["provider"]) or "") or None
    if span.usage is None and not _COUNTS.isdisjoint(facts):
        span.usage = count_usage(facts, span.model)


_COUNTS = frozenset(_USAGE_NAMES)
