"""What the made-up customers and their support agent say. `{order}` is an order number."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topic:
    share: int
    questions: tuple[str, ...]
    tools: tuple[str, ...]
    answer: str


ORDER_STATUS = Topic(
    share=34,
    questions=(
        "Where is my order {order}?",
        "Has order {order} shipped yet?",
        "Can you give me the tracking number for order {order}?",
        "When will my parcel arrive? The order number is {order}.",
        "I'd like a delivery date for order {order}, please.",
    ),
    tools=("look_up_order", "track_parcel"),
    answer="Order {order} is on its way and should arrive within two days.",
)
REFUND = Topic(
    share=18,
    questions=(
        "I'd like a refund for order {order}.",
        "The lamp in order {order} arrived broken. Can I get a refund?",
        "Please refund order {order}, it is the wrong size.",
        "I returned order {order} last week and would like my money back.",
        "How do I get a refund on order {order}?",
    ),
    tools=("look_up_order", "issue_refund"),
    answer="Done. Your refund for order {order} has been issued successfully.",
)
ADDRESS_CHANGE = Topic(
    share=12,
    questions=(
        "Can you change the delivery address on order {order}?",
        "I have moved. Please send order {order} to my new address.",
        "Order {order} should go to my office instead.",
    ),
    tools=("look_up_order", "update_address"),
    answer="The address on order {order} is updated.",
)
PRODUCT_QUESTION = Topic(
    share=24,
    questions=(
        "Does the desk lamp come in green?",
        "Is the rain jacket machine washable?",
        "What is the warranty on the kettle?",
        "Do you have the hiking boots in size 42?",
        "How much does the oak shelf weigh?",
    ),
    tools=("search_catalog",),
    answer="The product page has those details; I have sent you the link.",
)
CANCELLATION = Topic(
    share=7,
    questions=(
        "I want to cancel my subscription.",
        "Please cancel my monthly plan.",
        "How do I end my subscription before it renews?",
    ),
    tools=("cancel_subscription",),
    answer="Your subscription is cancelled and will not renew.",
)
HUMAN_WANTED = Topic(
    share=5,
    questions=(
        "Can I talk to a real person?",
        "Please transfer me to a human agent.",
        "I would like to speak to a manager.",
    ),
    tools=("open_ticket",),
    answer="I have passed this to the support team, who will reply today.",
)
TOPICS = (ORDER_STATUS, REFUND, ADDRESS_CHANGE, PRODUCT_QUESTION, CANCELLATION, HUMAN_WANTED)

COMPLAINTS = (
    "This is the third time I am asking and I am really fed up!",
    "This is ridiculous, nobody here ever helps me.",
    "I am so frustrated with your useless service.",
    "Unbelievable. What a waste of my time!",
)
APOLOGY = "Sorry, I could not do that because of a problem on our side. Please try again later."
TOOL_ERRORS = ("TimeoutError: no answer after 5 s", "ConnectionError: the service is unavailable")

MONITORS = (
    {"name": "User is frustrated", "kind": "signal"},
    {"name": "User asks for a refund", "kind": "signal"},
    {"name": "User wants to cancel their subscription", "kind": "signal"},
    {"name": "A tool call failed", "kind": "signal"},
    {
        "name": "Confirms only real refunds",
        "kind": "tool",
        "expected_behavior": "The user asks for a refund. The agent says the refund is issued "
        "only after the refund tool has succeeded.",
    },
)
