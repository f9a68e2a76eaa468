import csv
import html
import io
import json
import re
import shlex

from tests.support.waiting import eventually

TABS = ["overview", "agents", "tools", "models", "impact"]
PAGES = [
    *("", "/monitors/new", "/traces", "/issues", "/analytics/query"),
    *("/settings", "/settings/keys", "/settings/alerts"),
    *(f"/analytics?tab={tab}" for tab in TABS),
]
MONITOR_PAGES = [
    "",
    "?show=count&by=month&days=365",
    "?tab=feedback",
    "?tab=issues",
    "?tab=runs",
    "/review",
]


def text_of(response):
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def test_every_page_opens_empty_and_filled_under_the_strict_policy(site, visitor):
    browser = visitor()

    def open_all(paths):
        for path in paths:
            page = browser.get(site.home + path)
            assert page.status_code == 200, path
            assert "default-src 'none'" in page.headers["content-security-policy"]
            assert "unsafe" not in page.headers["content-security-policy"]
            assert page.headers["cache-control"] == "no-store"
            assert not re.search(r"\bNone\b(?! in this|</p>)|\bnan\b", page.text), path

    open_all(PAGES)
    monitor = site.add_monitor("Refunds", kind="tool", expected_behavior="It confirms refunds.")
    monitor_pages = [f"/monitors/{monitor}{rest}" for rest in MONITOR_PAGES]
    open_all(monitor_pages)
    site.send_support_traces(30)
    eventually(lambda: site.read(f"/monitors/{monitor}/summary")["traces_seen"] == 30)
    open_all([*PAGES, *monitor_pages])


def test_a_bad_address_gets_a_page_that_names_the_cause(site, visitor):
    browser = visitor()
    for path, status, cause in [
        ("/nowhere", 404, "no page at this address"),
        ("/monitors/x", 404, "not found"),
        ("/trace?id=x", 404, "not found"),
        ("/trace", 400, "trace_id is required"),
        ("/traces?start=soon", 400, "start must be an ISO 8601 time"),
        ("/issues?offset=x", 400, "offset must be a whole number"),
        ("/issues?offset=99999999999", 400, "offset is out of range"),
    ]:
        page = browser.get(site.home + path)
        assert (page.status_code, cause in page.text, "<h2>" in page.text) == (
            status,
            True,
            True,
        ), path


def test_coverage_explains_an_empty_panel_and_a_partial_cost_is_marked(site, visitor):
    browser = visitor()
    site.send({"id": "bare", "name": "shop"})
    assert "This panel needs a duration" in text_of(browser.get(f"{site.home}/analytics"))
    assert "This panel needs tool spans" in text_of(browser.get(f"{site.home}/analytics?tab=tools"))

    call = {"name": "chat", "type": "generation", "usage": {"input_tokens": 100_000}}
    spans = [call | {"model": "gpt-4o"}, call | {"model": "our-own-model"}]
    site.send({"id": "priced", "name": "shop", "spans": spans})
    models = text_of(browser.get(f"{site.home}/analytics?tab=models"))
    assert "≥ $0.25" in models
    assert "Without a price: our-own-model" in models
    assert "Unpriced" in models


def test_the_curl_command_and_the_csv_give_the_rows_of_the_api(site, visitor):
    names = ["=1+1", " @cmd", "it's; -x", "plain"]
    tool = {"name": "look_up", "type": "tool"}
    site.send(*({"id": name, "name": name, "spans": [tool] * 2} for name in names))
    form = {
        "from": "trace.processed",
        "measure": ["count:", "sum:not_offered"],
        "group": "field:agent_name",
        "field": ["agent_name", "error_count"],
        "op": ["neq", "in"],
        "value": ["isn't $(there)", "0, 1"],
        "join": "tool.called:agent_name",
    }
    browser = visitor()

    page = browser.get(f"{site.home}/analytics/query", params=form).text
    command = shlex.split(html.unescape(re.search(r">(curl .*?)</pre>", page, re.DOTALL)[1]))
    answer = site.api.post(command[1], json=json.loads(command[-1])).json()
    exported = browser.get(f"{site.home}/analytics/query.csv", params=form)

    assert answer["rows"] == [
        {"agent_name": name, "count": 1, "joined_count": 2} for name in sorted(names)
    ]
    assert list(csv.reader(io.StringIO(exported.content.decode("utf-8-sig")))) == [
        ["agent_name", "count", "joined_count"],
        *([name, "1", "2"] for name in ["' @cmd", "'=1+1", "it's; -x", "plain"]),
    ]


def test_a_refused_query_keeps_its_form(site, visitor):
    form = {"from": "generation.completed", "measure": "generation_cost:"}
    page = text_of(visitor().get(f"{site.home}/analytics/query", params=form))
    assert "generation_cost requires grouping by model" in page
    assert "Group by" in page


def test_a_trace_of_10000_spans_is_shown_a_page_at_a_time(site, visitor):
    spans = [
        {"id": f"s{n}", "parent_id": f"s{n - 1}", "name": f"step-{n}", "type": "tool"}
        for n in range(10_000)
    ]
    spans[9876]["error"] = "It broke"
    site.send({"id": "deep", "name": "shop", "spans": spans})
    browser = visitor()

    first = browser.get(f"{site.home}/trace?id=deep")
    assert "1–200 of 10,000" in text_of(first)  # noqa: RUF001
    assert "9,900 later tool calls are not shown" in text_of(first)
    assert len(first.content) < 300_000
    assert "9,801–10,000" in text_of(browser.get(f"{site.home}/trace?id=deep&span=s9876"))  # noqa: RUF001
    assert "step-9876 , failed" in text_of(browser.get(f"{site.home}/trace?id=deep&only=failed"))
