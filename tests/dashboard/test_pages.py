import csv
import html
import io
import json
import re
import subprocess
from datetime import timedelta

from tests.dashboard.sites import PAGES, text_of
from tests.support.shop import TODAY
from tests.support.waiting import eventually

MONITOR_PAGES = [
    "",
    "?show=count&by=month&days=365",
    "?tab=feedback",
    "?tab=issues",
    "?tab=runs",
    "/review",
]


def test_every_page_opens_empty_and_filled_under_the_strict_policy(site, shop, visitor):
    def open_all(where, paths):
        browser = visitor(where.key)
        for path in paths:
            page = browser.get(where.home + path)
            assert page.status_code == 200, path
            assert "default-src 'none'" in page.headers["content-security-policy"]
            assert "unsafe" not in page.headers["content-security-policy"]
            assert page.headers["cache-control"] == "no-store"
            assert not re.search(r"\bNone\b(?! in this|</p>)|\bnan\b", page.text), path

    open_all(site, PAGES)
    monitor = site.add_monitor("Refunds", kind="tool", expected_behavior="It confirms refunds.")
    open_all(site, [f"/monitors/{monitor}{rest}" for rest in MONITOR_PAGES])
    open_all(shop, [*shop.pages, *(shop.behavior + rest for rest in MONITOR_PAGES)])


def test_the_pages_show_the_projects_figures(shop, visitor):
    browser = visitor(shop.key)
    for path, figures in {
        "": "A tool call failed Signal · support-agent 25% 3 of 12 traces",
        "?show=count": "A tool call failed Signal · support-agent 3 of 12 traces",
        shop.signal: "Percent 25% Count 3 Traces seen 12",
        shop.issue: "3 occurrences",
        f"{shop.behavior}?tab=issues": "Confirms only real refunds · support-agent Open 3",
        f"{shop.behavior}?tab=feedback": "I want a refund for order 0. Fits Got it wrong",
        "/traces?outcome=failed": "3 matching traces",
        "/traces?agent_name=another": "No trace matches",
        "/trace?id=refund-0": "order 0. Tool Failed Span #2 issue_refund Card declined",
        "/analytics": "Traces 12 Error rate 0% 0 failed runs Median latency 2 s",
        "/analytics?by=month": "Estimated cost $0.0360 12.6k tokens",
        "/analytics?tab=agents": "support-agent 12 0% 2 s 2 s 1 12.6k $0.0360",
        "/analytics?tab=tools": "issue_refund 12 3 25%",
        "/analytics?tab=models": "gpt-4o 12.6k 12k 600 12",
        "/analytics?tab=impact": "Traces 12 Since the project began Agents 1",
    }.items():
        assert figures in text_of(browser.get(shop.home + path)), path


def test_a_monitors_chart_has_its_buckets_and_marks_a_release(site, visitor):
    failed = {"name": "shop", "spans": [{"name": "pay", "type": "tool", "error": "Declined"}]}
    monitor = site.add_monitor("Failures", "shop", template="tool_failure")
    site.send(
        *(
            failed | {"id": name, "release": name, "started_at": f"{TODAY - timedelta(days=ago)}"}
            for name, ago in [("v1", 9), ("v2", 6)]
        )
    )
    eventually(lambda: site.read(f"/monitors/{monitor}/summary")["traces_seen"] == 2)
    browser = visitor()

    def chart(query):
        page = browser.get(f"{site.home}/monitors/{monitor}?{query}").text
        return re.search(r"<figure.*</figure>", page, re.DOTALL)[0]

    for by, buckets in [("day", {90}), ("week", {13, 14}), ("month", {3, 4})]:
        assert chart(f"days=90&by={by}").count('scope="row"') in buckets
    assert re.findall(r'class="mark-label".*>(.*)</text>', chart("")) == ["v2"]
    assert re.search(r">100%</td>\s*<td>Release v2", chart(""))
    assert re.search(r">1</td>\s*<td>Release v2", chart("show=count"))


def test_a_bad_address_gets_a_page_that_names_the_cause(site, visitor):
    browser = visitor()
    for path, status, cause in [
        ("/nowhere", 404, "no page at this address"),
        ("/monitors/x", 404, "not found"),
        ("/trace?id=x", 404, "not found"),
        ("/trace", 400, "trace_id is required"),
        ("/trace/trace.json?id=x", 404, "not found"),
        ("/traces?start=soon", 200, "start must be an ISO 8601 time"),
        ("/issues?offset=x", 400, "offset must be a whole number"),
        ("/issues?offset=99999999999", 400, "offset is out of range"),
    ]:
        page = text_of(browser.get(site.home + path), status)
        assert cause in page, path
        assert "Monitors Traces Issues Analytics Settings" in page, path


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
        "value": ["isn't $(echo there) `echo either`", "0, 1"],
        "join": "tool.called:agent_name",
    }
    browser = visitor()

    page = browser.get(f"{site.home}/analytics/query", params=form).text
    command = html.unescape(re.search(r">(curl .*?)</pre>", page, re.DOTALL)[1])
    shell = ["sh", "-c", f"curl() {{ printf '%s\\0' \"$@\"; }}; {command}"]
    url, *_, body, _ = subprocess.check_output(shell, text=True).split("\0")
    assert json.loads(body)["filters"][0]["value"] == form["value"][0]
    answer = site.api.post(url, content=body).json()
    exported = browser.get(f"{site.home}/analytics/query.csv", params=form)

    assert answer["rows"] == [
        {"agent_name": name, "count": 1, "joined_count": 2} for name in sorted(names)
    ]
    assert list(csv.reader(io.StringIO(exported.content.decode("utf-8-sig")))) == [
        ["agent_name", "count", "joined_count"],
        *([name, "1", "2"] for name in ["' @cmd", "'=1+1", "it's;' -x", "plain"]),
    ]


def test_a_group_by_stored_cost_is_one_column(shop, visitor):
    form = {"from": "trace.processed", "group": "field:estimated_cost_usd", "days": "90"}
    exported = visitor(shop.key).get(f"{shop.home}/analytics/query.csv", params=form)

    header, *rows = csv.reader(io.StringIO(exported.content.decode("utf-8-sig")))
    assert header == ["estimated_cost_usd", "count"]
    assert rows


def test_a_command_to_copy_keeps_to_a_proxys_tls(site, visitor):
    secure = site.stack.url.replace("http:", "https:")
    page = visitor().get(site.home, headers={"X-Forwarded-Proto": "https, http"})
    assert f"curl {secure}/traces/ingest" in page.text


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
    assert "1–100 of 10,000" in text_of(first)  # noqa: RUF001
    assert len(first.content) < 300_000
    assert "9,801–10,000" in text_of(browser.get(f"{site.home}/trace?id=deep&span=s9876"))  # noqa: RUF001
    assert "step-9876 , failed" in text_of(browser.get(f"{site.home}/trace?id=deep&only=failed"))
