"""What an application attaches to a run through its framework: a thread, a user, other labels."""

from collections.abc import Iterable
from typing import Any

from tracewatch_analytics.ingest.senders.sender import Attributes
from tracewatch_analytics.ingest.values import unfold_json
from tracewatch_analytics.traces.trace import Span

# Under these prefixes each entry is an attribute. OpenInference, MLflow and Pydantic AI put them
# all in one object.
PREFIXES = (
    *("traceloop.association.properties.", "ai.telemetry.metadata.", "ai.settings.context."),
    *("langsmith.metadata.", "langfuse.observation.metadata.", "langfuse.trace.metadata."),
)
OBJECTS = ("metadata", "langfuse.trace.metadata", "langfuse.observation.metadata")
THREAD_KEYS = (
    *("thread_id", "threadId", "session_id", "sessionId"),
    *("conversation_id", "conversationId", "chat_id", "chatId"),
)
USER_KEYS = ("user_id", "userId")
# What frameworks put there for their own use.
BOOKKEEPING = (
    *("ls_", "lc_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_", "_"),
    *("is_langchain_root", "usage_metadata"),
)
# Strands and LiveKit take the application's labels as plain attributes of the run's span.
PLAIN_LABEL_SCOPES = ("strands", "livekit")
NOT_LABELS = ("system_prompt", "tools")


def metadata_of(span: Span) -> Attributes:
    attributes = span.attributes or {}
    found: Attributes = {}
    for key, value in attributes.items():
        if key in OBJECTS and type(entries := unfold_json(value)) is dict:
            found |= entries
        elif key.startswith(PREFIXES):
            prefix = next(prefix for prefix in PREFIXES if key.startswith(prefix))
            found[key[len(prefix) :]] = unquoted(value)
    if span.is_run and (span.scope or "").startswith(PLAIN_LABEL_SCOPES):
        found |= {k: v for k, v in attributes.items() if "." not in k and k not in NOT_LABELS}
    return found


def application_metadata(outermost_first: Iterable[Span]) -> Attributes:
    """That of the outermost span to have any, since inner spans add the framework's own state."""
    for span in outermost_first:
        if found := metadata_of(span):
            return {key: value for key, value in found.items() if not key.startswith(BOOKKEEPING)}
    return {}


def unquoted(value: Any) -> Any:
    """Langfuse and MLflow encode even a plain string as JSON."""
    return unfold_json(value, openings=('"',))
