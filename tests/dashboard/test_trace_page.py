import html
import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.chats import chat, long_chat
from tests.dashboard.sites import Site, text_of
from tests.senders import scenario
from tests.senders.test_recordings import Replay
from tests.support.browser import sign_in
from tests.support.waiting import eventually

FAILED_REFUND = {"name": "issue_refund", "input": {"order": 7}, "error": "Card declined"}


def links(page, text):
    found = re.findall(rf'<a [^>]*href="([^"]*)"[^>]*>(?:<svg.*?</svg>)?{text}</a>', page.text)
    return list(map(html.unescape, found))


def bubbles(page):
    found = re.findall(r'<div class="bubble">(.*?)</div>', page.text, re.DOTALL)
    return [" ".join(html.unescape(re.sub("<[^>]*>", " ", each)).split()) for each in found]


def turn_pages(browser, address, direction="Next"):
    while address:
        page = browser.get(address)
        yield page
        pager = re.search(r'aria-label="Pages of turns">.*?</nav>', page.text, re.DOTALL)[0]
        turn = re.search(rf'href="([^"]*)" data-turn>{direction}', pager)
        address = turn and html.unescape(turn[1])


def replayed(stack, name):
    """The recording's project, and the address of each turn's trace."""
    replay = Replay(stack, name).wait()
    site = Site(stack, replay.project)
    return site, {n: f"{site.home}/trace?id={t['trace_ids'][0]}" for n, t in replay.turns.items()}


def test_every_turn_is_shown_in_order(site, visitor):
    exchanges = [
        ("Refund order 7.", [FAILED_REFUND], "Your refund has been issued!"),
        ("Send a receipt.", [{"name": "send_receipt", "status": "ERROR"}], "It is on its way."),
        ("Thanks.", [], "Goodbye!"),
    ]
    site.send(chat("t", exchanges) | {"error": "Hung up"})
    page = visitor().get(f"{site.home}/trace?id=t")

    assert bubbles(page) == [
        "You help a shop's customers.",
        "Refund order 7.",
        'issue_refund {"order": 7} Card declined',
        "Your refund has been issued!",
        "Send a receipt.",
        "send_receipt It failed without a message.",
        "It is on its way.",
        "Thanks.",
        "Goodbye!",
    ]
    assert page.text.count('class="turn tool_call failed"') == 2
    assert "Goodbye! The run failed: Hung up" in text_of(page)
    assert "not recorded" not in text_of(page)


def test_a_span_shows_its_own_turns_and_its_raw_fields(site, visitor):
    site.send(chat("t", [("Refund order 7.", [FAILED_REFUND], "Sorry.")]))
    browser = visitor()
    to_the_call = links(browser.get(f"{site.home}/trace?id=t"), "Span")[2]

    page = browser.get(to_the_call)
    assert bubbles(page) == ['issue_refund {"order": 7} Card declined']
    assert 'Input as JSON { "order": 7 } Copy Error as JSON "Card declined"' in text_of(page)
    assert "no span with the id" in text_of(browser.get(f"{site.home}/trace?id=t&span=other"))
    for path in ["?id=t&turn=0", "?id=t&turn=5", "?id=t&at=5", "/turn.txt?id=t"]:
        assert "no such turn" in text_of(browser.get(f"{site.home}/trace{path}"), 404)
    assert "no such span" in text_of(browser.get(f"{site.home}/trace/span.json?id=t"), 404)


def test_all_of_a_long_chat_is_reached_on_light_pages(site, visitor):
    site.send(long_chat())
    pages = list(turn_pages(visitor(), f"{site.home}/trace?id=long"))

    calls = [f'look_up {{"page": {page}}} Found' for page in range(7)]
    expected = [text for n in range(60) for text in (f"Question {n}?", *calls, f"Answer {n}.")]
    assert [text for page in pages for text in bubbles(page)][1:] == expected
    assert max(len(page.content) for page in pages) < 300_000


def test_long_history_does_not_push_out_what_happened(site, visitor):
    roles = ["user", "assistant"]
    history = [{"role": roles[n % 2], "content": f"Earlier {n}"} for n in range(250)]
    site.send(chat("t", [("And now?", [], "Now this.")], history))
    first, *earlier = turn_pages(visitor(), f"{site.home}/trace?id=t", "Previous")

    assert bubbles(first) == ["And now?", "Now this."]
    assert "Before this: 251 turns of system prompt and history." in text_of(first)
    assert {text for page in earlier for text in bubbles(page)} >= {m["content"] for m in history}
    assert "History 100 earlier turns" in text_of(earlier[0])


def test_a_result_of_1_mb_is_cut_and_downloaded_whole_as_a_file(site, visitor):
    result = "".join(f"<script>row {n}, é</script>\n" for n in range(36_000))
    given = {"query": "term " * 2000}
    trace_id = '../"a";\r\n<b>é.html'
    site.send(
        chat(trace_id, [("Export.", [{"name": "x", "input": given, "output": result}], "Ok")])
    )
    browser = visitor()
    page = browser.get(f"{site.home}/trace", params={"id": trace_id})
    span_page = browser.get(links(page, "Span")[2])
    turn_page = browser.get(links(page, "Show more")[0])

    def download(page, text):
        file = browser.get(links(page, text)[0])
        assert re.fullmatch(
            r'attachment; filename="[\w-]+\.(txt|json)"',
            file.headers["content-disposition"],
            re.ASCII,
        )
        assert file.headers["content-type"] in ("application/json", "text/plain; charset=utf-8")
        assert file.headers["x-content-type-options"] == "nosniff"
        return file

    assert len(result) > 10**6
    assert (len(page.content) < 40_000, len(span_page.content) < 100_000) == (True, True)
    assert "row 2000," in text_of(turn_page)
    assert "row 2000," not in text_of(page)
    assert download(page, "Download the result").text == result
    assert download(turn_page, "Download the result").text == result
    assert download(page, "Download the arguments").json() == given
    assert download(span_page, "Download the span").json()["output"] == result
    assert download(span_page, "Download all of it").json()["output"] == result
    assert download(page, "The conversation").json()["turns"][2]["text"] == result
    assert download(page, "The whole trace").json()["spans"][1]["output"] == result

    stranger = visitor(site.stack.create_key("read", site.stack.create_project()))
    assert stranger.get(links(page, "The whole trace")[0]).status_code == 404


def test_text_that_was_not_recorded_is_named_with_the_senders_remedy(sqlite_stack, visitor):
    site, addresses = replayed(sqlite_stack, "google_adk")
    page = text_of(visitor(site.key).get(addresses[scenario.ORDER]))
    assert "Nothing that the user or the agent said was recorded." in page
    assert "Remedy for Google ADK: Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in page
    assert "The text was not recorded." in page


def test_an_answer_that_was_not_recorded_is_not_taken_for_silence(site, visitor):
    call = {"name": "chat", "type": "generation", "usage": {"output_tokens": 9}}
    site.send({"id": "t", "name": "shop", "input": "Hello?", "spans": [call]})
    page = visitor().get(f"{site.home}/trace?id=t")
    assert bubbles(page) == ["Hello?", "The text was not recorded."]
    assert "was not recorded. Monitors see only the rest. Remedy for Tracewatch" in text_of(page)


def test_history_is_folded_and_other_agents_and_a_pause_are_told_apart(blank_page, sqlite_stack):
    page = blank_page
    site, addresses = replayed(sqlite_stack, "langgraph_openinference")
    sign_in(page, sqlite_stack, site.key)

    page.goto(addresses[scenario.SUB_AGENT])
    expect(page.locator(".turn:visible > header b")).to_have_text(
        [
            *("User", "Tool", "support to billing", "billing calls a tool"),
            *("billing to support", "support"),
        ]
    )
    expect(page.locator(".turn.other.failed")).to_contain_text("find_invoice")
    expect(page.locator(".fold b").filter(has_text="System prompt")).to_have_text(
        ["System prompt", "System prompt of billing"]
    )
    earlier = page.locator(".turn", has_text=scenario.SAID[scenario.ORDER])
    expect(earlier).to_be_hidden()
    page.get_by_text("6 earlier turns").click()
    expect(earlier.get_by_text("History")).to_be_visible()

    page.goto(addresses[scenario.HANDOFF])
    expect(page.locator(".turn.agent > header").last).to_contain_text("shipping Another agent")

    page.goto(addresses[scenario.PAUSED])
    expect(page.locator(".heading .badge").first).to_have_text("Waiting")
    expect(page.locator(".turn.pending")).to_contain_text("It has not run yet.")
    expect(page.locator(".ending")).to_contain_text("Waiting.")


def test_what_a_model_wrote_for_the_application_is_not_shown_as_speech(site, visitor):
    trace = chat("t", [("Refund order 7.", [], '{"route": "billing"}')])
    site.send(trace | {"input": "Refund order 7.", "output": "Billing will call you."})
    page = text_of(visitor().get(f"{site.home}/trace?id=t"))
    assert re.search(r'shop Internal, not said to the user Span #\d {"route"', page)


@pytest.mark.parametrize("size", [(1360, 900), (360, 700)], ids=["wide", "narrow"])
def test_a_linked_span_and_its_turn_scroll_into_view(page, site, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    site.send(long_chat())
    chosen = page.locator(".spans [aria-current]")
    marked = page.locator(".turn[aria-current]")

    page.goto(f"{site.home}/trace?id=long&span=answer-41")
    expect(page.get_by_label("Pages of spans")).to_contain_text("201")
    expect(chosen).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".bubble")).to_have_text(["Answer 41."])

    page.get_by_role("link", name="Show in the conversation").click()
    expect(marked).to_contain_text("Answer 41.")
    expect(marked).to_be_in_viewport(ratio=0.9)

    page.goto(f"{site.home}/trace?id=long&turn_offset=500")
    page.locator(".turn", has_text="Answer 58.").get_by_role("link", name="Span").click()
    expect(chosen).to_have_attribute("href", re.compile("span=answer-58"))
    expect(chosen).to_be_in_viewport(ratio=0.9)
    expect(page.get_by_label("Detail").get_by_role("heading")).to_be_in_viewport()

    page.go_back()
    expect(marked).to_contain_text("Answer 58.")
    expect(marked).to_be_in_viewport(ratio=0.9)
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]

    page.get_by_text("Download", exact=True).click()
    whole = page.get_by_role("link", name="The whole trace")
    expect(whole).to_be_in_viewport(ratio=1)
    with page.expect_download() as download:
        whole.click()
    assert download.value.suggested_filename == "trace-long.json"


def test_a_monitor_and_its_review_lead_to_the_evidence_in_a_long_chat(page, site):
    exchanges = [(f"Is shop {n} open today?", [], "Yes, it is.") for n in range(120)]
    exchanges[110] = ("Please give me a **refund** for my order.", [], "One moment.")
    site.send_support_traces(40)
    site.send(chat("long", exchanges))
    monitor = f"/monitors/{site.add_monitor('User asks for a refund', 'shop')}"
    eventually(lambda: site.read(f"{monitor}/summary")["fit_count"])

    page.goto(site.home + monitor)
    page.locator("a.excerpt").click()
    marked = page.locator(".turn[aria-current]")
    expect(marked).to_contain_text(["Please give me a refund", "One moment."])
    expect(marked.first).to_be_in_viewport()
    expect(page.locator(".spans [aria-current]")).to_be_in_viewport()

    page.goto(f"{site.home}{monitor}/review")
    expect(page.locator(".turn mark")).to_have_text(["Please give me a", "refund", "for my order."])
    expect(page.locator("strong mark")).to_be_in_viewport()
    expect(page.get_by_text("These are turns 201 to 241 of 241.")).to_be_visible()


def test_markdown_is_rendered_and_fetches_nothing(page, site):
    answer = (
        f"**Done.** [Terms]({site.stack.url}/healthz) ![pixel]({site.stack.url}/readyz)\n\n"
        f"| Item | Price |\n|---|--:|\n| {'Kettle' * 30} | $39 |\n\n"
        "<img src=x onerror=alert(1)> [run](javascript:alert(1))"
    )
    site.send(chat("t", [("Hi", [{"name": "read", "output": "**raw**"}], answer)]))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{site.home}/trace?id=t")

    said = page.locator(".turn.agent .bubble")
    expect(said.locator("strong")).to_have_text("Done.")
    expect(said.get_by_role("link")).to_have_text(["Terms", "pixel"])
    expect(said.get_by_role("cell", name="$39")).to_have_css("text-align", "right")
    expect(said).to_contain_text("<img src=x onerror=alert(1)> [run](javascript:alert(1))")
    expect(page.locator(".turn .result")).to_have_text("**raw**")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all("/ui/" in address for address in asked)
