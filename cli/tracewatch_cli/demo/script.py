"""What the made-up customers and a shop's two agents say. `{order}` is an order number."""

from dataclasses import dataclass

SUPPORT_AGENT = "demo-support-agent"
SHOPPING_AGENT = "demo-shopping-agent"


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
GIFT_SEARCH = Topic(
    share=12,
    questions=(
        "I need a birthday present for someone who likes hiking.",
        "Can you suggest a housewarming gift?",
        "What would you recommend for a keen cook?",
    ),
    tools=("search_catalog", "check_stock"),
    answer="I found three good choices that are in stock, and have put them in your list.",
)
DISCOUNT = Topic(
    share=6,
    questions=(
        "Is there a discount code for new customers?",
        "Do you have a coupon for the rain jacket?",
        "Can I get a discount if I buy two kettles?",
    ),
    tools=("list_offers",),
    answer="The code WELCOME10 takes a tenth off your basket.",
)
TOPICS = {
    SUPPORT_AGENT: (ORDER_STATUS, REFUND, ADDRESS_CHANGE, CANCELLATION, HUMAN_WANTED),
    SHOPPING_AGENT: (PRODUCT_QUESTION, GIFT_SEARCH, DISCOUNT),
}

COMPLAINTS = (
    "This is the third time I am asking and I am really fed up!",
    "This is ridiculous, nobody here ever helps me.",
    "I am so frustrated with your useless service.",
    "Unbelievable. What a waste of my time!",
)
APOLOGY = "Sorry, I could not do that because of a problem on our side. Please try again later."
TOOL_ERRORS = ("TimeoutError: no answer after 5 s", "ConnectionError: the service is unavailable")

MONITORS = (
    {"name": "User is frustrated", "template": "frustration"},
    {
        "name": "Confirms only real refunds",
        "kind": "tool",
        "expected_behavior": "The user asks for a refund. The agent says the refund is issued "
        "only after the refund tool has succeeded.",
    },
    {"name": "A tool call failed", "template": "tool_failure"},
    {"name": "User asks for a refund", "kind": "signal"},
    {"name": "User wants to cancel their subscription", "kind": "signal"},
    {
        "name": "Checks an order before changing it",
        "kind": "tool",
        "expected_behavior": "The agent calls look_up_order before update_address.",
    },
    {"name": "User asks for a human", "template": "escalation"},
)
SHOPPING_MONITORS = (
    {
        "name": "Searches without looping",
        "kind": "tool",
        "expected_behavior": "The user asks for a gift or a recommendation. The agent never "
        "repeats a call to search_catalog with the same arguments.",
    },
    {"name": "User asks for a discount", "kind": "signal"},
)
