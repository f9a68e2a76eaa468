"""The conversation that every program holds.

Programs import this in their own environments, so it needs only the standard library.
"""

import json
import sys
import time
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from pathlib import Path

MODEL = "gpt-4o-2024-08-06"
THREAD = "thread-1"
USER = "user-1"
METADATA = {"plan": "gold"}
SUPPLIED = {"agent": "support", "thread": THREAD, "user": USER, "metadata": METADATA}

SUPPORT_PROMPT = "You help the customers of a kitchen shop. The store's id is ST-48213."
BILLING_PROMPT = "You answer questions about invoices."
SHIPPING_PROMPT = "You arrange deliveries."
BILLING_REQUEST = "I want a refund of the second charge, please give me my money back."

ORDER, REFUND, SUB_AGENT, STREAMED, HANDOFF, PAUSED, RESUMED = range(1, 8)
BASIC_TURNS = (ORDER, REFUND, SUB_AGENT, STREAMED)
SAID = {
    ORDER: "Where is my order A-1042?",
    REFUND: "I want a refund for the kettle, please give me my money back.",
    SUB_AGENT: "Why does my statement show two charges?",
    STREAMED: "What are your opening hours on Sunday?",
    HANDOFF: "Can you deliver the parcel on Friday instead?",
    PAUSED: "Please cancel my subscription.",
    RESUMED: None,
}
REPORT = "report.json"


def find_order(order_id: str, store_id: str) -> dict:
    """Find an order in a store."""
    return {"order_id": order_id, "status": "shipped"}


def issue_refund(order_id: str) -> str:
    """Refund an order."""
    raise RuntimeError("The payment service is down")


def find_invoice(order_id: str) -> str:
    """Find the invoice of an order."""
    raise RuntimeError("The invoice archive is offline")


def reschedule_delivery(order_id: str, day: str) -> str:
    """Move a delivery to another day."""
    raise RuntimeError("The carrier did not answer")


def cancel_subscription(reason: str) -> str:
    """Cancel the customer's subscription."""
    return "cancelled"


@dataclass
class Turn:
    number: int
    user: str | None
    started_ns: int
    reply: str | None = None


def turns(numbers=tuple(SAID), supplied=tuple(SUPPLIED)):
    """Yields each turn for the program to set its reply, and then reports to the recorder."""
    held = []
    for number in numbers:
        # Some senders cut their times to the millisecond, which must not move a span to the
        # turn before.
        time.sleep(0.02)
        held.append(Turn(number, SAID[number], time.time_ns()))
        time.sleep(0.02)
        yield held[-1]
    report = {
        "versions": dict(sorted((each.name, each.version) for each in distributions())),
        "supplied": {key: SUPPLIED[key] for key in supplied},
        "turns": [asdict(turn) for turn in held],
        "paths": {sys.prefix: "/venv", sys.base_prefix: "/python"},
    }
    Path(REPORT).write_text(json.dumps(report))
