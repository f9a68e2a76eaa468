"""Made-up traces of a shop's support agent."""

from uuid import uuid4

AGENT = "shop"
REFUNDS = (
    "I would like a refund for order {}.",
    "Please refund order {}, the lamp arrived broken.",
    "Can I get a refund on order {}?",
)
PARCELS = (
    "Where is my parcel {}?",
    "Has parcel {} shipped yet?",
    "When will parcel {} arrive?",
)
PRODUCTS = (
    "Does kettle model {} come in green?",
    "Is rain jacket {} machine washable?",
    "How much does oak shelf {} weigh?",
)


def chat(question, answer="I have taken care of that.", tools=()):
    spans = [
        {"id": f"call-{n}", "name": tool, "type": "tool", "input": {}, "output": "ok"}
        for n, tool in enumerate(tools)
    ]
    return {"id": str(uuid4()), "name": AGENT, "input": question, "output": answer, "spans": spans}


def chats(questions, count, **rest):
    return [chat(questions[n % len(questions)].format(1000 + n), **rest) for n in range(count)]


def ids(traces):
    return [trace["id"] for trace in traces]
