"""What a person does, in Chromium. Any console error fails the test."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.waiting import eventually
from tracewatch_cli.demo.traces import AGENT

HTML = "<img src=x onerror=\"document.title='hit'\"><script>alert(1)</script></pre></td>{{7*7}}"
UNNAMED = re.compile(r"- (button|link|textbox|searchbox|combobox|checkbox|radio|img)(?! \")")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name)


def submit_dialog(page, verb, **fields):
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_label(label).first.fill(text)
    button(dialog, verb).click()


def stat(page, name):
    return page.locator(f".stats dt:text-is('{name}') + dd")


def skip_to_next_update(page):
    page.clock.fast_forward(10_000)


def test_a_monitor_is_created_corrected_reviewed_and_recalibrated(blank_page, site):
    page = blank_page
    page.goto(site.stack.url)
    page.get_by_label("API key").fill(site.key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Send your first trace")).to_be_visible()

    site.send_support_traces(150)
    skip_to_next_update(page)
    link(page, "Create the first monitor").click()
    expect(page.get_by_label("Agent").first).to_have_value(AGENT)
    page.get_by_role("textbox", name="What happens").fill("User asks for a refund")
    button(page, "Preview").click()
    page.get_by_role("radio", name="Yes").first.check()
    marked = page.get_by_role("radio", name="Yes").first.get_attribute("name")
    button(page, "Create with these answers").click()
    expect(page.locator(".heading .badge")).to_have_text("Active")
    expect(page.get_by_text("No group yet")).to_be_visible()
    expect(page.locator(f"li[data-key='{marked}']")).to_contain_text("From feedback")
    expect(page.locator(".list mark").first).to_be_visible()
    expect(stat(page, "Traces seen")).to_have_text("150")
    monitor = f"/monitors/{site.read('/monitors')['monitors'][0]['id']}"
    fits = site.read(f"{monitor}/summary")["fit_count"]

    judged = page.locator(".list li", has_text="Score")
    button(judged.first, "Doesn't fit").click()
    expect(stat(page, "Count")).to_have_text(str(fits - 1))
    button(page.locator("#toasts"), "Undo").click()
    expect(stat(page, "Count")).to_have_text(str(fits))

    judged.nth(0).get_by_role("checkbox").check()
    judged.nth(1).get_by_role("checkbox").check()
    page.get_by_label("Reason", exact=True).fill("Only a question")
    button(page.locator(".bulk"), "Doesn't fit").click()
    expect(stat(page, "Count")).to_have_text(str(fits - 2))
    page.get_by_label("Lists").get_by_role("link", name="Feedback").click()
    button(page.get_by_role("row").filter(has_text="Only a question").first, "Restore").click()
    expect(stat(page, "Count")).to_have_text(str(fits - 1))

    page.get_by_label("Lists").get_by_role("link", name="Traces").click()
    judged.nth(0).get_by_role("checkbox").check()
    judged.nth(1).get_by_role("checkbox").check()
    page.get_by_label("Reason", exact=True).fill("Wants the purchase paid back")
    button(page.locator(".bulk"), "Fits").click()
    expect(page.locator("#toasts")).to_contain_text("2 traces confirmed")

    before = len(site.read(f"{monitor}/feedback")["feedback"])
    link(page, "Review traces").click()
    page.wait_for_url("**/review")
    for key, position in [("y", 2), ("n", 3), ("s", 4), ("y", 5), ("u", 4)]:
        page.keyboard.press(key)
        expect(page.get_by_role("heading", name=f"Trace {position} of 10")).to_be_visible()
    feedback = site.read(f"{monitor}/feedback")["feedback"]
    assert len(feedback) == before + 2
    assert [each["verdict"] for each in feedback[:2]] == ["exclude", "include"]

    link(page, "User asks for a refund").click()
    button(page, "Recalibrate").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text(f"Learned from {before + 2} corrections")
    page.get_by_label("Lists").get_by_role("link", name="Feedback").click()
    expect(page.get_by_text("No feedback is waiting")).to_be_visible()
    rail = page.get_by_label("About this monitor")
    button(page, "Accept").click()
    expect(rail).to_contain_text("Wants the purchase paid back")

    expect(rail).to_contain_text("Not verified yet")
    corrections = [
        {"trace_id": each["trace_id"], "verdict": "include" if each["fits"] else "exclude"}
        for each in site.read(f"{monitor}/review?limit=130")["traces"]
    ]
    site.api.post(f"{site.path}{monitor}/feedback", json={"corrections": corrections})
    site.send({"id": "later", "name": AGENT, "input": "Hello"})
    skip_to_next_update(page)
    expect(rail).to_contain_text(re.compile(r"Judged rightly\s*[\d.]+% \("))
    expect(page.locator(".chart circle.judge_version").first).to_be_visible()
    page.locator(".plot").hover()
    expect(page.locator("#tooltip")).to_contain_text("Fits")


def test_a_behavior_is_created_renamed_and_deleted(page, site):
    link(page, "New monitor").click()
    page.get_by_label("Agent").first.fill("shop")
    page.get_by_role("radio", name="Behavior").check()
    page.get_by_role("textbox", name="Name", exact=True).fill("Polite")
    page.get_by_label("Expected behavior").fill("The user complains. The agent apologises.")
    button(page, "Create monitor").click()
    expect(page.locator(".heading")).to_contain_text("Behavior · shop")

    page.get_by_label("Monitor actions").click()
    button(page, "Edit name and phrasing").click()
    submit_dialog(page, "Save", Name="Apologises")
    expect(page.get_by_role("heading", level=1)).to_have_text("Apologises")
    page.get_by_label("Monitor actions").click()
    button(page, "Delete monitor").click()
    submit_dialog(page, "Delete")
    expect(page.get_by_text("Send your first trace")).to_be_visible()


def test_a_card_counts_a_new_trace_without_a_reload(page, site):
    site.add_monitor("Failures", "shop", template="tool_failure")
    page.reload()
    failed = {"name": "pay", "type": "tool", "error": "Declined"}
    site.send({"id": "a", "name": "shop", "spans": [failed]}, {"id": "b", "name": "shop"})
    button(page, "Move Failures").focus()
    skip_to_next_update(page)
    expect(page.locator(".card strong")).to_have_text("50%")
    expect(page.locator(".sparkline .line")).to_have_attribute("d", re.compile("^M"))
    expect(button(page, "Move Failures")).to_be_focused()

    link(page, "Count").click()
    expect(page.locator(".card strong")).to_have_text("1")
    page.go_back()
    expect(page.locator(".card strong")).to_have_text("50%")


def test_the_board_keeps_its_groups_and_order_over_a_reload(page, site):
    ids = {name: site.add_monitor(name, "shop") for name in ["One", "Two", "Three"]}
    ids["Other"] = site.add_monitor("Other", "bank")
    page.reload()
    cards = page.locator(".card h2")

    def saved(names):
        eventually(lambda: site.read("/monitor-board")["monitor_order"] == [ids[n] for n in names])
        page.reload()
        expect(cards).to_have_text(names)

    page.locator(".card").nth(2).drag_to(page.locator(".card").first)
    saved(["Three", "One", "Two", "Other"])
    button(page, "Move Three").press("ArrowRight")
    page.keyboard.press("ArrowRight")
    saved(["One", "Two", "Three", "Other"])

    page.get_by_label("Agent").select_option("shop")
    expect(cards).to_have_text(["One", "Two", "Three"])
    button(page, "Move Two").press("ArrowLeft")
    page.get_by_label("Agent").select_option("")
    saved(["Two", "One", "Three", "Other"])

    expect(button(page, "Existing")).to_have_count(0)
    button(page, "New group").click()
    submit_dialog(page, "Create group", Name="Quality")
    button(page, "Existing").click()
    page.get_by_role("checkbox", name="One").check()
    page.get_by_role("checkbox", name="Other").check()
    submit_dialog(page, "Save")
    expect(cards).to_have_text(["One", "Other"])
    page.locator(".card").nth(1).drag_to(page.locator(".card").first)
    expected = [ids["Other"], ids["One"]]
    eventually(lambda: site.read("/monitor-board")["groups"][0]["monitor_ids"] == expected)

    link(page, "New monitor").click()
    page.get_by_label("Agent").first.fill("shop")
    page.get_by_role("radio", name="Template A ready").check()
    button(page, "Create monitor").click()
    page.get_by_label("About this monitor").get_by_role("link", name="Quality").click()
    expect(cards).to_have_count(3)

    page.get_by_label("Group actions").click()
    button(page, "Rename group").click()
    submit_dialog(page, "Rename", Name="Tone")
    expect(link(page, "Tone")).to_have_attribute("aria-current", "true")
    page.get_by_label("Group actions").click()
    button(page, "Delete group").click()
    submit_dialog(page, "Delete")
    expect(cards).to_have_count(5)
    assert site.read("/monitor-board")["groups"] == []


def test_a_move_keeps_what_someone_else_saved_meanwhile(page, site, complaints):
    one, two = site.add_monitor("One"), site.add_monitor("Two")
    page.reload()

    def save_first(route):
        site.api.put(f"{site.path}/monitor-board", json={"groups": [{"name": "Theirs"}]})
        route.continue_()

    page.route("**/ReplaceBoard", save_first, times=1)
    button(page, "Move One").press("ArrowRight")
    expect(link(page, "Theirs")).to_be_visible()
    expect(page.locator("#board")).not_to_have_attribute("aria-busy", "true")
    assert site.read("/monitor-board")["monitor_order"] == [two, one]
    assert "412" in complaints.pop()


def test_html_in_a_trace_is_text_all_the_way_to_a_resolved_issue(page, site):
    span = {"name": HTML, "type": "tool", "input": {HTML: HTML}, "error": HTML}
    trace = {"name": HTML, "input": HTML, "output": HTML, "release": HTML, "spans": [span]}
    site.send({"id": f"../{HTML}", **trace})
    monitor = site.add_monitor(HTML, HTML, kind="tool", expected_behavior="It is polite.")

    def shows_it_as_text():
        expect(page.locator("main")).to_contain_text(HTML)
        expect(page.locator("main img, main script")).to_have_count(0)

    query = "/analytics/query?group=field:agent_name"
    for path in ["", "/analytics?tab=agents", "/analytics?tab=tools", query, "/traces"]:
        page.goto(site.home + path)
        shows_it_as_text()
    page.locator("a.cover").click()
    expect(page.locator(".conversation .user p")).to_have_text(HTML)
    page.locator(".spans a.failed").click()
    expect(page.get_by_label("Detail").get_by_role("heading")).to_have_text(HTML)
    shows_it_as_text()
    button(page, "Add to monitor").click()
    submit_dialog(page, "Add", Reason=HTML)
    expect(page.locator("#toasts")).to_contain_text("added")

    page.goto(f"{site.home}/monitors/{monitor}")
    expect(page.locator(".heading .badge")).to_have_text("Active")
    shows_it_as_text()
    page.get_by_label("Select all").check()
    button(page, "Got it wrong").click()
    expect(stat(page, "Got it wrong")).to_have_text("1")

    page.get_by_label("Lists").get_by_role("link", name="Feedback").click()
    expect(page.get_by_role("cell").get_by_role("link")).to_have_text(HTML)

    page.get_by_label("Sections").get_by_role("link", name="Issues").click()
    page.locator("a.cover").click()
    status = page.locator(".heading .badge").first
    button(page, "Start review").click()
    expect(status).to_have_text("In progress")
    button(page, "Dismiss").click()
    submit_dialog(page, "Dismiss")
    expect(status).to_have_text("Dismissed")
    button(page, "Reopen").click()
    expect(status).to_have_text("Open")
    button(page, "Flag").click()
    expect(button(page, "Unflag")).to_be_visible()
    button(page, "Resolve").click()
    submit_dialog(page, "Resolve", Reason=HTML)
    expect(button(page, "Reopen")).to_be_visible()
    shows_it_as_text()
    [issue] = site.read(f"/monitors/{monitor}/issues")["issues"]
    assert (issue["status"], issue["flagged"], issue["reason"]) == ("resolved", True, HTML)


def test_a_query_is_built_and_exported_and_traces_are_searched(page, site):
    site.send(
        {"id": "a", "name": "=SUM(A1)", "input": "needle", "duration_ms": 10},
        {"id": "b", "name": "shop", "input": "hay", "duration_ms": 30},
        {"id": "c", "name": "shop", "input": "hay", "duration_ms": 50},
    )
    page.goto(f"{site.home}/analytics/query")
    rows = page.get_by_label("Result").locator("tbody td:not(.bar)")
    page.get_by_label("Group by 1").select_option("field:agent_name")
    expect(rows).to_have_text(["=SUM(A1)", "1", "shop", "2"])
    page.get_by_label("Measures 2").select_option("max:root_duration_ms")
    expect(rows).to_have_text(["=SUM(A1)", "1", "10", "shop", "2", "50"])
    page.get_by_label("Measures 1").select_option("")
    expect(rows).to_have_text(["=SUM(A1)", "10", "shop", "50"])
    expect(page.get_by_label("Measures 1")).to_have_value("max:root_duration_ms")
    expect(page.get_by_label("Measures 2")).to_have_value("")
    with page.expect_download() as download:
        link(page, "Export CSV").click()
    assert download.value.path().read_text("utf-8-sig").splitlines()[1] == '"\'=SUM(A1)",10.0'

    page.goto(f"{site.home}/traces")
    page.get_by_role("searchbox").fill("NEEDLE")
    page.keyboard.press("Enter")
    expect(page.locator("a.cover")).to_have_text(["needle"])
    link(page, "Clear").click()
    expect(page.locator("a.cover")).to_have_count(3)
    expect(page.get_by_role("searchbox")).to_have_value("")

    page.get_by_text("More filters").click()
    page.get_by_label("From").press_sequentially("12252020", delay=50)
    expect(page).to_have_url(re.compile(r"\?start=2020-12-25$"))
    page.get_by_label("Before").fill("2020-12-20")
    expect(page.get_by_text("end must not be before start")).to_be_visible()
    page.get_by_label("Before").fill("")
    expect(page.locator("a.cover")).to_have_count(3)


def test_a_key_is_shown_once_and_a_refusal_stays_in_its_form(page, site, complaints):
    page.goto(f"{site.home}/settings/keys")
    button(page, "New key").click()
    page.get_by_label("Scope").select_option("read")
    submit_dialog(page, "Create key", Name="Reports")
    expect(page.locator("#secret pre")).to_have_text(re.compile("^tw_"))
    secret = page.locator("#secret pre").inner_text()
    button(page, "Done").click()
    expect(page.locator("#secret pre")).to_be_empty()
    with site.stack.client(secret) as api:
        assert api.get("/api-keys/current").json()["scope"] == "read"
    button(page, "Revoke").click()
    submit_dialog(page, "Revoke")
    expect(page.get_by_role("cell", name="Reports")).to_have_count(0)

    link(page, "Alert destinations").click()
    button(page, "New destination").click()
    submit_dialog(page, "Add destination", URL="ftp://127.0.0.1/")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("http")
    assert "400" in complaints.pop()
    submit_dialog(page, "Add destination", URL=f"{site.stack.url}/healthz")
    button(page, "Send a test").click()
    expect(page.get_by_role("row").filter(has_text="405").last).to_contain_text("Failed")

    monitor = site.add_monitor("Refunds")
    page.goto(f"{site.home}/monitors/{monitor}")
    button(page, "Set an alert").click()
    submit_dialog(page, "Save", Threshold="12.5")
    expect(page.get_by_label("About this monitor")).to_contain_text("above 12.5%")
    assert site.read(f"/monitors/{monitor}/rate-alert")["threshold"] == 0.125


def test_a_link_signs_in_once_and_a_project_is_created_and_renamed(blank_page, site, complaints):
    page = blank_page
    address = site.stack.url + site.api.post("/sign-in-links").json()["path"]
    page.goto(address)
    link(page, "Settings").click()
    button(page, "New project").click()
    submit_dialog(page, "Create project", Name="Second")
    expect(page.get_by_text("Send your first trace")).to_be_visible()
    link(page, "Settings").click()
    button(page, "Edit").click()
    submit_dialog(page, "Save", Name="Renamed")
    expect(page.get_by_label("Project: Renamed")).to_be_visible()
    assert "tracewatch_session" not in page.evaluate("document.cookie")

    page.context.clear_cookies()
    page.goto(address)
    expect(page.get_by_role("alert")).to_contain_text("already used")
    assert "401" in complaints.pop()


def test_every_page_fits_a_phone_and_names_its_controls(blank_page, shop):
    page = blank_page
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, shop.stack, shop.key)
    for path in shop.pages:
        page.goto(shop.home + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert not UNNAMED.search(page.locator("body").aria_snapshot()), path

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_be_focused()


def test_a_read_key_sees_no_controls_and_signs_out(blank_page, site):
    site.add_monitor("Refunds")
    sign_in(blank_page, site.stack, site.stack.create_key("read", site.project))
    expect(blank_page.locator(".card")).to_have_count(1)
    expect(blank_page.locator("main button")).to_have_count(0)

    button(blank_page, "Sign out").click()
    blank_page.wait_for_url("**/sign-in")
    blank_page.goto(f"{site.home}/issues")
    expect(blank_page).to_have_url(
        re.compile(re.escape(urlencode({"next": f"/ui{site.path}/issues"})))
    )


def test_a_page_that_cannot_update_says_so_and_recovers(page, site, complaints):
    page.context.set_offline(True)
    skip_to_next_update(page)
    expect(page.locator("#stale")).to_be_visible()
    site.add_monitor("Refunds")
    page.context.set_offline(False)
    skip_to_next_update(page)
    expect(page.locator(".card h2")).to_have_text(["Refunds"])
    expect(page.locator("#stale")).to_be_hidden()
    complaints[:] = [each for each in complaints if "ERR_INTERNET_DISCONNECTED" not in each]
