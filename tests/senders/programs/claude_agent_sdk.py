# /// script
# dependencies = [
#     "claude-agent-sdk==0.2.205",
# ]
# ///
import asyncio
import inspect
import json
import os

from claude_agent_sdk import (
    AgentDefinition,
    ClaudeAgentOptions,
    ResultMessage,
    create_sdk_mcp_server,
    query,
    tool,
)

from tests.senders import scenario


def as_tool(function):
    parameters = dict.fromkeys(inspect.signature(function).parameters, str)

    @tool(function.__name__, function.__doc__, parameters)
    async def run(arguments):
        return {"content": [{"type": "text", "text": json.dumps(function(**arguments))}]}

    return run


FUNCTIONS = [scenario.find_order, scenario.issue_refund, scenario.find_invoice]
options = ClaudeAgentOptions(
    model="claude-sonnet-4-5-20250929",
    system_prompt=scenario.SUPPORT_PROMPT,
    mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[as_tool(f) for f in FUNCTIONS])},
    tools=["Agent"],
    allowed_tools=["Agent", "mcp__shop"],
    agents={
        "billing": AgentDefinition(
            "Knows about invoices.", scenario.BILLING_PROMPT, tools=["mcp__shop__find_invoice"]
        )
    },
    setting_sources=[],
    env={
        "ANTHROPIC_BASE_URL": os.environ["OPENAI_BASE_URL"].removesuffix("/v1"),
        "ANTHROPIC_API_KEY": "unused",
        # It exports nothing without these.
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_RESOURCE_ATTRIBUTES": f"enduser.id={scenario.USER},plan={scenario.METADATA['plan']}",
    },
)


async def converse():
    for turn in scenario.turns(scenario.BASIC_TURNS, supplied=["user", "metadata"]):
        options.include_partial_messages = turn.number == scenario.STREAMED
        async for message in query(prompt=turn.user, options=options):
            if isinstance(message, ResultMessage):
                turn.reply, options.resume = message.result, message.session_id


asyncio.run(converse())
