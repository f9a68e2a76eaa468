"""The Langfuse SDK. It reports usage as one JSON object, in its own words or in the provider's."""

import re
from typing import Any

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.usage import usage_parts
from tracewatch_analytics.ingest.values import read_count, read_number, unfold_json
from tracewatch_analytics.traces.trace import Span

# Its LangChain handler names a detail by its side, and by its service tier if it has one.
_DETAIL = re.compile(r"(?:input|output)_(?:(priority|flex)_?)?(.*)")
_DETAILS = {
    **dict.fromkeys(["cache_read", "cached_tokens"], "cache_read"),
    "cache_creation": "cache_write",
    **dict.fromkeys(["ephemeral_5m_input_tokens", "cache_creation_5m"], "cache_write_5m"),
    **dict.fromkeys(["ephemeral_1h_input_tokens", "cache_creation_1h"], "cache_write_1h"),
    **dict.fromkeys(["reasoning", "reasoning_tokens"], "reasoning"),
}


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    details = unfold_json(attributes.get("langfuse.observation.usage_details"))
    facts = {}
    if type(details) is dict:
        facts = _in_its_own_words(details) if "input" in details else usage_parts(details)
    costs = unfold_json(attributes.get("langfuse.observation.cost_details"))
    if type(costs) is dict:
        facts["cost"] = costs.get("total") or sum(read_number(usd) or 0 for usd in costs.values())
    return facts


def _in_its_own_words(details: Attributes) -> Attributes:
    """Each token is in one count, whose name says whether it is input or output."""
    parts = usage_parts(details)
    sides = {"input": 0, "output": 0}
    for key, value in details.items():
        count = read_count(value) or 0
        if detail := _DETAIL.fullmatch(key):
            if detail[2] in _DETAILS:
                parts[_DETAILS[detail[2]]] = count
            if detail[1]:
                parts["service_tier"] = detail[1]
        if key != "total" and not key.startswith("total_"):
            is_output = "output" in key or "reasoning" in key or "thought" in key
            sides["output" if is_output else "input"] += count
    by_lifetime = sum(read_count(parts.get(f"cache_write_{n}")) or 0 for n in ("5m", "1h"))
    in_all = read_count(parts.get("cache_write", parts.get("anthropic_write"))) or 0
    sides["input"] -= min(by_lifetime, in_all)
    total = read_count(details.get("total")) or sum(sides.values())
    # A total that is smaller shows that the details were not taken out of the two sides.
    if total == (read_count(details["input"]) or 0) + (read_count(details.get("output")) or 0):
        return parts | {"total": total}
    return parts | {"input_count": sides["input"], "output_count": sides["output"], "total": total}


def _adapt(span: Span, attributes: Attributes) -> None:
    if attributes.get("langfuse.observation.level") == "ERROR":
        span.status = "ERROR"
        span.error = span.error or attributes.get("langfuse.observation.status_message")
    if span.type == "generation" and type(span.input) is list:
        # The LangChain handler lists the tools' definitions as messages from a tool.
        definitions = [message for message in span.input if _is_a_definition(message)]
        if definitions:
            attributes["gen_ai.tool.definitions"] = [each["content"] for each in definitions]
            span.input = [message for message in span.input if not _is_a_definition(message)]
    elif span.type == "span" and attributes.get("langfuse.internal.is_app_root"):
        # Langfuse names a trace after its outermost observation.
        span.workflow = span.workflow or span.name


def _is_a_definition(message: Any) -> bool:
    match message:
        case {"role": "tool", "content": {"function": _} | {"input_schema": _}} if (
            len(message) == 2
        ):
            return True
    return False


LANGFUSE = Sender(
    "Langfuse",
    scopes=("langfuse-sdk",),
    marks=tuple(f"langfuse.observation.{n}" for n in ("type", "usage_details", "level")),
    find_facts=_find_facts,
    adapt=_adapt,
    remedies=Remedies(
        text=(
            "Leave capture_input and capture_output on in @observe, and unset "
            "LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED."
        ),
        name='Decorate the function that answers with @observe(name="NAME", as_type="agent").',
    ),
)
