"""What the fake model says in the scenario."""

import itertools
import json
import re

from tests.analytics.ingest.fake_model import Reply, Usage
from tests.senders import scenario

ORDER = {"order_id": "A-1042"}
MOVE_DELIVERY = "Move the delivery of order A-1042 to Friday."
BILLING_TOOLS = ("ask_billing", "billing")
# A step is the tools that could do the job with their arguments, and the words that follow.
SUPPORT = {
    scenario.ORDER: (
        {"find_order": {**ORDER, "store_id": "ST-48213"}},
        "Order A-1042 has shipped.",
    ),
    scenario.REFUND: (
        {"issue_refund": ORDER},
        "I am sorry, I could not issue the refund. Please try again later.",
    ),
    scenario.SUB_AGENT: (
        {
            **{name: {} for name in BILLING_TOOLS},
            "Agent": {
                "subagent_type": "billing",
                "description": "Ask billing",
                "prompt": scenario.BILLING_REQUEST,
                "run_in_background": False,
            },
            "delegate_work_to_coworker": {
                "coworker": "billing",
                "task": scenario.BILLING_REQUEST,
                "context": "Order A-1042.",
            },
        },
        "Our billing team cannot see your invoice right now, and will write to you tomorrow.",
    ),
    scenario.STREAMED: ({}, "On Sunday we are open from 10:00 to 16:00."),
    scenario.HANDOFF: (
        {
            "transfer_to_shipping": {},
            "transfer_to_agent": {"agent_name": "shipping"},
            "handoff_to_agent": {"agent_name": "shipping", "message": MOVE_DELIVERY},
        },
        "I have passed this to our shipping team.",
    ),
    scenario.PAUSED: (
        {"cancel_subscription": {"reason": "requested"}},
        "Your subscription is cancelled.",
    ),
}
OTHER_AGENTS = {
    scenario.BILLING_PROMPT: (
        {"find_invoice": ORDER},
        "The invoice could not be retrieved. Billing will follow up within one day.",
    ),
    scenario.SHIPPING_PROMPT: (
        {"reschedule_delivery": {**ORDER, "day": "Friday"}},
        "I could not reach the carrier, so the delivery date is unchanged.",
    ),
}


def _step(prompt):
    """Gives the agent's step, and the part of the conversation that shows how far it has come."""
    conversation = json.dumps(prompt.messages)
    for instructions, step in OTHER_AGENTS.items():
        if instructions in prompt.system:
            return step, conversation
    number = max(number for number in SUPPORT if scenario.SAID[number] in conversation)
    return SUPPORT[number], conversation.partition(scenario.SAID[number])[2]


def _action(prompt):
    (tools, words), progress = _step(prompt)
    for offered, parameters in prompt.tools.items():
        # An MCP server's tools have its name as a prefix, and so do a plugin's.
        name = re.split("__|-", offered)[-1]
        if name in tools and name not in progress:
            arguments = tools[name]
            if name in BILLING_TOOLS:
                # Each framework has its own name for the prompt of an agent that is a tool.
                arguments = {parameters[0]: scenario.BILLING_REQUEST}
            return {"tool": offered, "arguments": arguments}
    if "final_answer" in prompt.tools:
        return {"tool": "final_answer", "arguments": {"answer": words}}
    return {"text": words}


def new_script():
    """Gives a script whose calls all differ in usage, so that a wrong sum cannot look right."""
    calls = itertools.count(1)

    def script(prompt):
        call = next(calls)
        usage = Usage(1200 + 137 * call + call**2, 20 + 3 * call, 128 * (7 + call) * (call > 1))
        return Reply(usage, **_action(prompt))

    return script
