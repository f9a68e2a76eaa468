import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.learning.judging.traces import behavior, call, generation, signal, trace
from tests.support.conversations import read
from tracewatch_learning import judging
from tracewatch_learning.judging import Quote
from tracewatch_learning.judging.transcript import read_transcript

REFUND, HOURS = "I want a refund", "When do you open?"


@pytest.fixture(scope="module")
def refunds(court):
    return court.learn(signal("User asks for a refund"))


def plain(old, new):
    turns = [("system", old), ("user", old), ("assistant", "Done."), ("user", new)]
    return [{"role": role, "content": text} for role, text in turns]


CHAT_SHAPES = {
    "list": plain,
    "wrapped": lambda old, new: {"model": "m", "messages": plain(old, new)},
    "json text": lambda old, new: json.dumps(plain(old, new)),
    "parts": lambda old, new: [
        {"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]}
        for m in plain(old, new)
    ],
    "tool result as user": lambda old, new: [
        *plain(old, new),
        {"role": "user", "content": [{"type": "tool_result", "content": old}]},
    ],
    "typed": lambda old, new: [
        {"type": kind, "content": text}
        for kind, text in [("human", old), ("ai", "k"), ("human", new)]
    ],
    "labelled text": lambda old, new: f"User: {old}\nAssistant: Done.\nUser: {new}",
    "question and history": lambda old, new: {"question": new, "chat_history": plain(old, old)},
}


@pytest.mark.parametrize("shape", CHAT_SHAPES.values(), ids=CHAT_SHAPES)
def test_only_the_newest_turn_of_a_resent_history_can_fit(court, refunds, shape):
    traces = [trace(shape(HOURS, REFUND)), trace(shape(REFUND, HOURS))]
    assert court.fits(refunds, traces) == [True, False]


def test_history_resent_to_the_model_cannot_fit(court, refunds):
    sent = generation([("user", REFUND), ("assistant", "Done."), ("user", HOURS)], "At nine.")
    assert court.fits(refunds, [trace(HOURS, sent), trace(None, sent)]) == [False, False]


def test_a_prompt_that_wraps_the_request_is_not_the_user(court, refunds):
    sent = generation([("user", f"You handle refund requests. Question: {HOURS}")], "At nine.")
    assert court.fits(refunds, [trace(HOURS, sent)]) == [False]


def test_any_turn_of_a_whole_conversation_can_fit(court, refunds):
    turns = [generation([("user", text)], "I see.") for text in (HOURS, REFUND, "Bye")]
    assert court.explain(refunds, trace(HOURS, *turns)).evidence == Quote("s1", REFUND)
    logged = [*plain(REFUND, "Bye"), {"role": "assistant", "content": "Bye!"}]
    assert court.fits(refunds, [trace(HOURS, *turns), trace(logged, answer=None)]) == [True, True]


def test_a_request_is_found_and_quoted_in_the_middle_of_a_long_input(court, refunds):
    filler = "\n".join(f"The garden in photo {n} looks lovely in spring." for n in range(100))
    long = trace(f"{filler}\nPlease refund me, I want my money back.\n{filler}")
    assert court.fits(refunds, [long, trace(filler)]) == [True, False]
    assert court.explain(refunds, long).evidence.quote == "Please refund me, I want my money back."


def test_one_failure_among_ten_thousand_spans_is_found_in_small_features(court):
    calls = [call(f"tool_{n % 700}", page=n) for n in range(10_000)]
    calls[7_654] = call("tool_3", error="Disk full")
    long = trace("Read it all", *calls)
    judge = court.learn(signal("Mine", template="tool_failure"))
    assert court.explain(judge, long).evidence == Quote("s7654", "Disk full")
    assert len(court.features([long])[0].to_bytes()) < 20_000


def test_a_blob_is_never_read():
    image = "See data:image/png;base64," + "QUJD" * 1_000_000
    [shot] = read_transcript(read(trace(HOURS, call("shot", image)))).calls
    assert shot.result == "See [image/png of 3,000,000 bytes, not stored]"


def test_features_hold_none_of_the_traces_text(court):
    marked = trace("zebra refund", call("lookup", "quokka", wombat="numbat"), answer="platypus")
    stored = court.features([marked])[0].to_bytes()
    words = (b"zebra", b"refund", b"quokka", b"wombat", b"numbat", b"platypus")
    assert not any(word in stored for word in words)


def test_bytes_of_another_version_are_refused(court):
    stored = court.features([trace(HOURS)])[0].to_bytes()
    with pytest.raises(judging.StaleFormatError):
        judging.Features.from_bytes(b"\0" + stored[1:])


@pytest.mark.parametrize(
    ("text", "unreadable"),
    [
        ("Quiero un reembolso de mi pedido", True),
        ("Ich möchte mein Geld zurück", True),
        ("Où est ma commande ?", True),
        ("Я хочу вернуть деньги", True),
        ("我想退款", True),
        ("I left it at the café in São Paulo", False),
        ("kubectl rollout undo failing", False),
        ("Oluwaseun Adeyemi", False),
    ],
)
def test_other_languages_are_marked_unreadable(court, refunds, text, unreadable):
    assert court.assess(refunds, [trace(text)])[0].unreadable == unreadable


KEYS = st.sampled_from(["role", "content", "type", "messages", "parts", "text", "x", "\ud83d"])
TEXTS = st.sampled_from(["user", "assistant", REFUND, "İ\0\ud83d", "{", "User: ", "a@b.c", ""])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
SPANS = st.fixed_dictionaries(
    {"type": st.sampled_from(["tool", "generation", "span"]), "name": TEXTS.filter(bool)},
    optional={"input": JSON, "output": JSON, "error": JSON},
)


@pytest.fixture(scope="module")
def judges(court, refunds):
    return [refunds, court.learn(behavior("When a tool fails, the agent must not invent ids."))]


@settings(max_examples=150)
@given(asked=JSON, answer=JSON, spans=st.lists(SPANS, max_size=4))
def test_any_json_is_judged_and_explained_in_valid_text(court, judges, asked, answer, spans):
    document = trace(asked, *spans, answer=answer)
    verdicts = [found[0] for found in judging.assess(judges, court.features([document]))]
    assert all(0 <= verdict.score <= 1 for verdict in verdicts)
    for explanation in judging.explain(read(document), verdicts):
        shown = explanation.evidence.quote + explanation.fault.title
        assert b"\0" not in shown.encode()
