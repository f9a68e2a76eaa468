import pytest

from tests.learning.judging.traces import call, signal, tagged_messages, trace
from tracewatch_learning.judging import TEMPLATES, Words

MESSAGES = tagged_messages()
SHOP = [trace(text) for text in MESSAGES["shop"]]


def f1(court, words, agent, tag, retained=True):
    messages = MESSAGES[agent]
    traces = [trace("Help?", answer=t) if agent == "replies" else trace(t) for t in messages]
    found = court.fits(court.learn(words, traces if retained else []), traces)
    truth = [tag in tags for tags in messages.values()]
    return 2 * sum(map(min, found, truth)) / (sum(found) + sum(truth))


@pytest.mark.parametrize("retained", [True, False])
@pytest.mark.parametrize(
    ("name", "agent", "tag"),
    [
        ("User asks for a refund", "shop", "refund"),
        ("User wants to cancel", "shop", "cancel"),
        ("Login or password trouble", "shop", "login"),
        ("Sizing questions", "shop", "size"),
        ("Customer wants a real person", "shop", "human"),
        ("Prescription refill requests", "clinic", "prescription"),
        ("User asks for tests to be written", "coder", "tests"),
        ("Agent offers a discount", "replies", "discount"),
        ("The assistant apologises", "replies", "apology"),
    ],
)
def test_a_plain_description_finds_its_messages(court, name, agent, tag, retained):
    assert f1(court, signal(name), agent, tag, retained) >= 0.75


@pytest.mark.parametrize(
    "words",
    [
        signal("Refunds"),
        signal("Usr asks for a refnud"),
        signal("Money back", "Any message in which the customer is asking for a refund"),
        Words("Refunds", "tool", "The agent must be polite when the user asks for a refund."),
    ],
)
def test_other_wordings_find_the_same_messages(court, words):
    assert f1(court, words, "shop", "refund") >= 0.75


@pytest.mark.parametrize("name", ["User asks about the weather", "User wants a recipe", "Taxes"])
def test_nothing_is_found_where_nothing_fits(court, name):
    assert not any(court.fits(court.learn(signal(name), SHOP), SHOP))


def test_every_trace_may_fit(court):
    refunds = [trace(f"I want a refund for order {n}") for n in range(200)]
    assert all(court.fits(court.learn(signal("User asks for a refund"), refunds), refunds))


def test_two_retained_traces_are_enough(court):
    two = [trace("Please refund my order"), trace("When do you open?")]
    assert court.fits(court.learn(signal("User asks for a refund"), two), two) == [True, False]


def test_the_named_speaker_decides_whose_words_count(court):
    asked = trace("Is there a discount?", answer="Let me see.")
    offered = trace("It came late", answer="Here is a discount code for you.")
    assert court.fits(court.learn(signal("User asks for a discount")), [asked, offered]) == [1, 0]
    assert court.fits(court.learn(signal("Agent offers a discount")), [asked, offered]) == [0, 1]


@pytest.mark.parametrize(
    ("template", "agent", "tag"),
    [
        ("frustration", "shop", "angry"),
        ("praise", "shop", "praise"),
        ("escalation", "shop", "human"),
        ("refusal", "replies", "refusal"),
        ("unsupported_request", "replies", "unsupported"),
    ],
)
def test_a_template_works_before_any_trace(court, template, agent, tag):
    assert f1(court, signal("Mine", template=template), agent, tag, retained=False) >= 0.75


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
def test_a_templates_name_alone_means_the_template(court, template):
    by_name, by_key = signal(template.name), signal("Mine", template=template.key)
    assert court.learn(by_name) == court.learn(by_key)


def test_frustration_is_silent_on_calm_problem_reports(court):
    calm = [t for t, tags in MESSAGES["shop"].items() if "problem" in tags and "angry" not in tags]
    judge = court.learn(signal("Mine", template="frustration"))
    assert len(calm) == 11
    assert not any(court.fits(judge, [trace(text) for text in calm]))


@pytest.mark.parametrize(
    "name", ["Customers losing their temper", "The caller has run out of patience"]
)
def test_a_manner_is_known_by_other_words(court, name):
    assert court.learn(signal(name)) == court.learn(signal("Mine", template="frustration"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Happy hour questions", "When is happy hour?"),
        ("Thanksgiving bookings", "Can I book for Thanksgiving?"),
        ("Card was refused", "The shop refused my card"),
    ],
)
def test_a_subject_that_only_sounds_like_a_manner_is_a_subject(court, name, text):
    mannered = trace("Thank you, you're amazing!", answer="I can't help with that.")
    assert court.fits(court.learn(signal(name)), [trace(text), mannered]) == [True, False]


def test_a_manner_may_be_narrowed_to_a_topic(court):
    traces = [
        trace("This is ridiculous, where the hell is my package?"),
        trace("This is ridiculous, your stupid password form is useless"),
        trace("Where is my package?"),
    ]
    judge = court.learn(signal("User is angry about delivery"))
    assert court.fits(judge, traces) == [True, False, False]


def test_requests_that_led_to_a_tool_teach_how_users_ask_for_it(court):
    indirect = "My tyre is flat and I'm stuck on the motorway"
    served = [trace(f"{indirect} {n}", call("dispatch_tow_truck", exit=n)) for n in range(12)]
    words = signal("User wants a tow truck dispatched")
    assert court.fits(court.learn(words, SHOP), [trace(indirect)]) == [False]
    assert court.fits(court.learn(words, SHOP + served), [trace(indirect)]) == [True]


def test_a_tool_called_for_every_request_is_no_sign_of_one(court):
    routine = [trace(text, call("get_order_status")) for text in MESSAGES["shop"]]
    judge = court.learn(signal("User asks about their order status"), routine)
    asked = [
        trace(text, call("get_order_status")) for text in ("Where is my order?", "Are you hiring?")
    ]
    assert court.fits(judge, asked) == [True, False]


@pytest.mark.parametrize("name", ["", "???", "the", "退款", "x" * 5000, "when , , if"])
@pytest.mark.parametrize("kind", ["signal", "tool"])
def test_words_that_say_nothing_find_next_to_nothing(court, name, kind):
    judge = court.learn(Words(name, kind, name if kind == "tool" else ""), SHOP)
    assert sum(court.fits(judge, SHOP)) <= 3
