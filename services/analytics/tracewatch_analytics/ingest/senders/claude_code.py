"""The Claude Agent SDK, whose telemetry is that of Claude Code. Most of its text comes as logs."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from tracewatch_analytics.ingest.senders.sender import Attributes, Remedies, Sender
from tracewatch_analytics.ingest.values import read_count, read_label, unfold_json
from tracewatch_analytics.traces.trace import Log, Span

EXECUTION = "claude_code.tool.execution"
KINDS = {
    "claude_code.interaction": "invoke_workflow",
    "claude_code.llm_request": "chat",
    "claude_code.tool": "execute_tool",
}
PROMPT, REQUEST = "claude_code.user_prompt", "claude_code.api_request"
REPLY, TOOL_RESULT = "claude_code.assistant_response", "claude_code.tool_result"

_START = attrgetter("started_at")


def _find_facts(span: Span, attributes: Attributes) -> Attributes:
    """Its own `input_tokens` leave out the cache, and GenAI's, which win, include it."""
    is_own_count = "gen_ai.usage.input_tokens" not in attributes
    return {"kind": KINDS.get(span.name, "span"), "excludes_cache": is_own_count}


def _adapt(span: Span, attributes: Attributes) -> None:
    if attributes.get("success") in (False, "false") and span.status == "OK":
        span.status, span.error = "ERROR", attributes.get("error")
    if "enduser.id" in attributes and "user.id" in attributes:
        # Its `user.id` stands for the installation, and not for the application's user.
        attributes["claude_code.user.id"] = attributes.pop("user.id")
    for event in (span.metadata or {}).get("events", ()):
        if event["name"] == "tool.output" and span.output is None:
            span.output = event["attributes"].get("output") or event["attributes"].get("content")


def _join(spans: dict[str, Span], logs: Sequence[Log]) -> None:
    calls: dict[str | None, list[Span]] = {}
    tools = {}
    for span in spans.values():
        if span.name == EXECUTION and (tool := spans.get(span.parent_id or "")):
            _read_execution(span, tool)
        elif span.type == "generation":
            calls.setdefault(span.parent_id, []).append(span)
        elif span.type == "tool" and span.attributes:
            tools[read_label(span.attributes.get("gen_ai.tool.call.id"))] = span
    for log in logs:
        # A record points to the span around the model call or the tool that it is about.
        own = calls.get(log.span_id, [])
        place = bisect_right(own, log.time, key=_START)
        if log.name == TOOL_RESULT and (tool := tools.get(str(log.attributes.get("tool_use_id")))):
            tool.input = tool.input or unfold_json(log.attributes.get("tool_input"))
        elif log.name == PROMPT and (run := spans.get(log.span_id)):
            run.input = run.input or log.attributes.get("prompt")
        elif place:
            _read_about_a_call(own[place - 1], log)


def _read_execution(execution: Span, tool: Span) -> None:
    """The failure is the tool's, and counts once."""
    execution.agent = read_label((tool.attributes or {}).get("subagent_type"))
    if execution.status == "ERROR":
        tool.status, tool.error = "ERROR", tool.error or execution.error
        execution.status, execution.error = "OK", None


def _read_about_a_call(call: Span, log: Log) -> None:
    if log.name == REPLY:
        call.output = call.output or log.attributes.get("response")
    elif log.name == REQUEST and call.usage:
        for_an_hour = read_count(log.attributes.get("cache_creation_1h_tokens")) or 0
        written = call.usage.cache_creation_input_tokens or 0
        call.usage.cache_creation_1h_input_tokens = min(for_an_hour, written) or None


CLAUDE_CODE = Sender(
    "Claude Agent SDK",
    scopes=("com.anthropic.claude_code",),
    marks=("claude_code.",),
    names={
        "tool_name": ("gen_ai.tool.name", "tool_name"),
        "input": ("user_prompt", "tool_input"),
        "output": ("response.model_output",),
        "model": ("gen_ai.response.model", "model"),
        "input_count": ("gen_ai.usage.input_tokens", "input_tokens"),
        "output_count": ("output_tokens",),
        "cache_read": ("cache_read_tokens",),
        "cache_write": ("cache_creation_tokens",),
    },
    find_facts=_find_facts,
    adapt=_adapt,
    log_names=(PROMPT, REQUEST, REPLY, TOOL_RESULT),
    join=_join,
    # As OpenInference names a run.
    default_agents=("ClaudeAgentSDK.query", "ClaudeAgentSDK.ClaudeSDKClient.receive_response"),
    remedies=Remedies(
        text=(
            "Set OTEL_LOG_USER_PROMPTS=1, OTEL_LOG_TOOL_DETAILS=1, OTEL_LOG_TOOL_CONTENT=1 and "
            "OTEL_LOGS_EXPORTER=otlp."
        ),
        name="Set OTEL_RESOURCE_ATTRIBUTES=gen_ai.agent.name=NAME.",
    ),
)
