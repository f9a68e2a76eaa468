"""The attributes of the shared conventions, which are read on every span whoever sent it.

They are OpenTelemetry's GenAI, OpenInference, OpenLLMetry, Vercel's AI SDK and Langfuse.
"""

from tracewatch_analytics.ingest.vocabulary import Names

SPAN_NAMES: Names = {
    "kind": (
        *("openinference.span.kind", "ai.operationId", "gen_ai.operation.name"),
        *("llm.request.type", "traceloop.span.kind", "langfuse.observation.type"),
    ),
    "tool_name": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"),
    "agent": ("gen_ai.agent.name", "agent.name"),
    "workflow": ("gen_ai.workflow.name", "ai.telemetry.functionId", "langfuse.trace.name"),
    "input": (
        *("gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.tool.args"),
        *("langfuse.observation.input", "input.value", "traceloop.entity.input"),
        *("ai.toolCall.args", "ai.toolCall.input", "ai.prompt.messages", "ai.prompt"),
        *("gen_ai.prompt", "gen_ai.input", "gen_ai.task.input"),
    ),
    "output": (
        *("gen_ai.output.messages", "gen_ai.tool.call.result", "langfuse.observation.output"),
        *("output.value", "traceloop.entity.output", "ai.toolCall.result", "ai.toolCall.output"),
        *("ai.response.text", "ai.response.object", "ai.response.toolCalls"),
        *("gen_ai.completion", "gen_ai.output", "gen_ai.task.output"),
    ),
    "first_input": ("llm.input_messages.0.message.role", "gen_ai.prompt.0.role"),
    "first_output": ("llm.output_messages.0.message.role", "gen_ai.completion.0.role"),
}
# Messages spelled out as attributes, such as `gen_ai.prompt.0.role`.
NUMBERED_INPUTS = ("llm.input_messages.", "gen_ai.prompt.")
NUMBERED_OUTPUTS = ("llm.output_messages.", "gen_ai.completion.")

# A kind is matched in lower case, by what follows its last dot.
EMBEDDING_KINDS = {"embeddings", "embedding", "doembed"}
GENERATION_KINDS = {
    *("chat", "text_completion", "generate_content", "call_llm", "llm", "chat_model"),
    *("completion", "completions", "streaming_completions", "generation", "dogenerate", "dostream"),
    *EMBEDDING_KINDS,
}
TOOL_KINDS = {"execute_tool", "tool", "toolcall"}
AGENT_KINDS = {"invoke_agent", "agent"}
RUN_KINDS = {*AGENT_KINDS, "invoke_workflow", "invoke_swarm", "invoke_graph"}
ASIDE_KINDS = {
    *("guardrail", "guardrail_check", "evaluator", "retriever", "retrieval", "reranker", "rerank"),
    *EMBEDDING_KINDS,
}
