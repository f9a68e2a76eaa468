"""What the attribute conventions call each fact. Of several names, the first that is present wins.

The conventions are OpenTelemetry's GenAI, OpenInference, OpenLLMetry, Vercel's AI SDK and Langfuse.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

Names = Mapping[str, tuple[str, ...]]

CALL_NAMES: Names = {
    "model": (
        "gen_ai.response.model",
        "ai.response.model",
        "llm.model_name",
        "gen_ai.request.model",
        "ai.model.id",
        "embedding.model_name",
        "langfuse.observation.model.name",
    ),
    "provider": (
        "gen_ai.provider.name",
        "llm.provider",
        "gen_ai.system",
        "llm.system",
        "ai.model.provider",
    ),
    "input_tokens": (
        "gen_ai.usage.input_tokens",
        "llm.token_count.prompt",
        "gen_ai.usage.prompt_tokens",
        "ai.usage.inputTokens",
        "ai.usage.promptTokens",
        "ai.usage.tokens",
    ),
    "output_tokens": (
        "gen_ai.usage.output_tokens",
        "llm.token_count.completion",
        "gen_ai.usage.completion_tokens",
        "ai.usage.outputTokens",
        "ai.usage.completionTokens",
    ),
    "total_tokens": (
        "gen_ai.usage.total_tokens",
        "llm.token_count.total",
        "llm.usage.total_tokens",
        "ai.usage.totalTokens",
    ),
    "cache_read_input_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "ai.usage.inputTokenDetails.cacheReadTokens",
        "ai.usage.cachedInputTokens",
    ),
    "cache_creation_input_tokens": (
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
        "ai.usage.cacheWriteTokens",
    ),
    "reasoning_output_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "llm.token_count.completion_details.reasoning",
        "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "ai.usage.outputTokenDetails.reasoningTokens",
        "ai.usage.reasoningTokens",
    ),
}


class Vocabulary:
    def __init__(self, names: Names) -> None:
        self._facts = {name: fact for fact in names for name in names[fact]}
        self._known = frozenset(self._facts)
        # An instrumentation uses the same few sets of names over and over.
        self._choose = lru_cache(1024)(self._choose_names)

    def knows_any(self, attributes: Mapping[str, Any]) -> bool:
        return not self._known.isdisjoint(attributes)

    def locate(self, attributes: Mapping[str, Any]) -> Mapping[str, str]:
        """The name under which `attributes` holds each fact that it has."""
        present = self._known.intersection(attributes)
        if not all(attributes.values()):
            present = frozenset(name for name in present if attributes[name] not in (None, ""))
        return self._choose(present)

    def read(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        return {fact: attributes[name] for fact, name in self.locate(attributes).items()}

    def _choose_names(self, present: frozenset[str]) -> Mapping[str, str]:
        return {fact: name for name, fact in reversed(self._facts.items()) if name in present}
