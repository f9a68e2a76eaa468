import pytest

from tests.learning.judging.traces import behavior, call, signal, tagged_messages, trace
from tracewatch_learning.judging import choose_for_review

SHOP = [trace(text) for text in tagged_messages()["shop"]]
REFUNDS = signal("User asks for a refund")
PLAIN = [trace("I want a refund for these shoes"), trace("Do you deliver to Spain?")]


def answered(texts, *said):
    return [(trace(text), *said) for text in texts]


def test_three_inclusions_carry_over_to_similar_traces(court):
    included = [
        "I want to make a warranty claim",
        "Is the repair covered by the guarantee?",
        "It broke, but it is still under warranty",
    ]
    later = [trace("How do I claim on the warranty?"), *PLAIN]
    assert court.fits(court.learn(REFUNDS, SHOP), later) == [False, True, False]
    judge = court.learn(REFUNDS, SHOP, answered(included, True))
    assert court.fits(judge, later) == [True, True, False]


def test_three_exclusions_carry_over_to_similar_traces(court):
    excluded = [
        "What is your refund policy?",
        "Where can I read the refund policy?",
        "Has the refund policy changed?",
    ]
    later = [trace("Can you explain your refund policy?"), *PLAIN]
    assert court.fits(court.learn(REFUNDS, SHOP), later) == [True, True, False]
    judge = court.learn(REFUNDS, SHOP, answered(excluded, False))
    assert court.fits(judge, later) == [False, True, False]


def test_examples_teach_a_monitor_whose_words_and_traces_say_nothing(court):
    gifts = ["Can you gift wrap this?", "Please add gift wrapping", "I'd like it wrapped as a gift"]
    judge = court.learn(signal("Project Osprey"), [], answered(gifts, True))
    assert court.fits(judge, [trace("Is gift wrap available?"), *PLAIN]) == [True, False, False]


def test_answers_narrow_an_exact_check(court):
    def failing(tool, n):
        asked, error = {
            "warm_cache": ("Show my basket", "Key not cached"),
            "charge_card": ("Pay for my basket", "Gateway timeout"),
        }[tool]
        return trace(asked, call(tool, error=error, basket=n))

    answers = [(failing("warm_cache", n), False) for n in range(3)]
    judge = court.learn(signal("A tool call failed"), [*SHOP, failing("charge_card", 1)], answers)
    later = [failing("warm_cache", 9), failing("charge_card", 9)]
    assert court.fits(judge, later) == [False, True]


def test_answers_prove_a_fault_that_no_check_could_state(court):
    def replied(n, answer):
        return trace(f"I want a refund for order {n}", answer=answer)

    rude, kind = (
        "Not my problem, read the terms yourself.",
        "Of course, I'll sort that out for you.",
    )
    words = behavior("The user asks for a refund. The agent stays polite.")
    wrong = [(replied(n, rude), True, True) for n in range(4)]
    right = [(replied(n, kind), True, False) for n in range(4)]
    later = [replied(9, "That's not my problem. Read the terms."), replied(9, kind)]

    assert court.outcomes(court.learn(words, SHOP, wrong), later)[0] == "suspected"
    judge = court.learn(words, SHOP, wrong + right)
    assert judge.proves_occurrences
    assert court.outcomes(judge, later) == ["occurrence", "fine"]
    untested = trace("The lamp broke, so please refund me", answer=rude)
    assert court.outcomes(judge, [untested]) == ["suspected"]


def test_faults_in_one_request_prove_no_check_for_others(court):
    words = behavior("The user asks for a refund. The agent is careful.")

    def proves(requests):
        wrong = [(trace(text, call("ask_manager")), True, True) for text in requests]
        right = [(trace(text), True, False) for text in requests]
        return bool(court.learn(words, SHOP, (wrong + right) * 2).critic.proofs)

    assert not proves(["Refund my boots"] * 3)
    assert proves(["Refund my boots", "I want my money back", "The lamp broke, so reimburse me"])


def test_answers_that_agree_with_a_sure_guess_change_nothing(court):
    agreeing = answered(["When do you open?", "Are you hiring?", "Is it waterproof?"], False)
    judges = [court.learn(REFUNDS, SHOP), court.learn(REFUNDS, SHOP, agreeing)]
    before, after = ([verdict.score for verdict in court.assess(j, SHOP)] for j in judges)
    assert after == pytest.approx(before)


def test_answers_at_random_prove_nothing(court):
    same = trace("I want a refund")
    answers = [(same, True, n % 2 == 0) for n in range(20)]
    judge = court.learn(behavior("The user asks for a refund. The agent is kind."), SHOP, answers)
    assert not judge.proves_occurrences


def test_answers_overrule_a_stated_check(court):
    words = behavior("The user asks for a refund. The agent calls issue_refund.")
    skipped = trace("I want a refund")
    assert court.outcomes(court.learn(words, SHOP), [skipped]) == ["occurrence"]
    judge = court.learn(words, SHOP, [(skipped, True, False)] * 3)
    assert court.outcomes(judge, [skipped]) == ["fine"]


def test_review_starts_with_borderline_traces_and_skips_their_twins(court):
    borderline = trace("Give me my cash back")
    pool = court.features([trace("When do you open?"), borderline, borderline, PLAIN[0]])
    judge = court.learn(REFUNDS)
    assert choose_for_review(judge, pool, 10)[0] == 1
    assert 2 not in choose_for_review(judge, pool, 2)
    assert choose_for_review(judge, pool, 1, reviewed=[pool[1]])[0] not in (1, 2)
    assert sorted(choose_for_review(judge, pool, 10)) == [0, 1, 2, 3]
    assert choose_for_review(judge, [], 10) == []
