"""A project whose traces lack text, usage and names."""

from functools import cache
from uuid import uuid4

from tests.analytics.ingest.client import Traces
from tests.analytics.ingest.exports import export, span

CALL = {"name": "chat", "type": "generation", "usage": {"input_tokens": 9, "output_tokens": 1}}
WORDS = {"input": "Where is my order?", "output": "It ships today."}
TEXT_REMEDY = "Send the user's message as the trace's input"
USAGE_REMEDY = "Send a span of the type generation"
NAME_REMEDY = "Set OTEL_RESOURCE_ATTRIBUTES=gen_ai.agent.name=NAME"
# The agents that get a monitor. No trace comes from the last.
WATCHED = ("whole", "uncounted", "quiet", "LangGraph", "absent")


def send_named(traces):
    """`whole` lacks nothing, `uncounted` its usage, and `quiet` a quarter of its text."""
    traces.store(
        {"id": "whole", "name": "whole", "spans": [CALL], **WORDS},
        {"id": "uncounted", "name": "uncounted", **WORDS},
        *({"id": f"said-{n}", "name": "quiet", **WORDS} for n in range(3)),
        {"id": "silent", "name": "quiet", "spans": [CALL]},
    )


def send_unnamed(traces):
    """One trace that names no agent, and one with a framework's default name."""
    trace_id = uuid4().hex
    headers = {"content-type": "application/x-protobuf", "x-project-id": traces.project}
    body = export(span(1, trace_id=trace_id))
    traces.api.post("/v1/traces", content=body, headers=headers).raise_for_status()
    traces.store({"id": "default", "name": "LangGraph", "spans": [CALL], **WORDS})
    traces.wait_for(trace_id)
    return trace_id


class Lacking(Traces):
    def __init__(self, stack):
        super().__init__(stack.api, stack.create_project("Lacking"))
        self.path = f"/projects/{self.project}"
        send_named(self)
        self.unnamed_id = send_unnamed(self)
        self.monitors = {agent: self._watch(agent) for agent in WATCHED}

    def _watch(self, agent):
        body = {"name": f"Of {agent}", "agent_name": agent, "template": "tool_failure"}
        created = self.api.post(f"{self.path}/monitors", json=body).raise_for_status()
        return f"/monitors/{created.json()['id']}"


# For tests that only read.
shared_lacking = cache(Lacking)
