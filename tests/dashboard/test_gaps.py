"""What an agent's traces lack is said wherever a person would otherwise trust a figure."""

import asyncio
from contextlib import AsyncExitStack

import grpc
import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.sites import Site, text_of
from tests.support.browser import sign_in
from tests.support.gaps import NAME_REMEDY, TEXT_REMEDY, USAGE_REMEDY, shared_lacking
from tests.support.waiting import eventually
from tracewatch_common.channels import open_channel
from tracewatch_common.settings import SERVICES, Settings
from tracewatch_gateway.app import build_app
from tracewatch_gateway.services import Services


@pytest.fixture
def lacking(sqlite_stack):
    return shared_lacking(sqlite_stack)


@pytest.fixture
def site(sqlite_stack, lacking):
    return Site(sqlite_stack, lacking.project)


def test_the_agents_page_has_each_share_and_remedy(site, visitor):
    page = text_of(visitor().get(f"{site.home}/analytics?tab=agents"))
    for words in [
        "Traces No text No usage No agent name quiet Tracewatch JSON 4 25% 75% 0%",
        "No agent OpenTelemetry 1 100% 100% 100%",
        "LangGraph Tracewatch JSON 1 0% 0% 100%",
        "whole Tracewatch JSON 1 0% 0% 0%",
        *(TEXT_REMEDY, USAGE_REMEDY, NAME_REMEDY),
    ]:
        assert words in page


def test_a_monitor_says_what_blinds_it_and_nothing_of_usage(site, lacking, visitor):
    browser = visitor()

    def page_of(agent):
        return text_of(browser.get(site.home + lacking.monitors[agent]))

    eventually(lambda: "1 trace (25%) had no recorded text" in page_of("quiet"))
    pages = {agent: page_of(agent) for agent in lacking.monitors}
    assert "No text in 25% of traces." in pages["quiet"]
    assert TEXT_REMEDY in pages["quiet"]
    assert "No agent name in 100% of traces. Every unnamed agent" in pages["LangGraph"]
    assert "No trace is named “absent”, but some name no agent." in pages["absent"]
    assert "but some have only the default name “LangGraph”." in pages["absent"]
    assert NAME_REMEDY in pages["absent"]
    assert "Remedy" not in pages["whole"] + pages["uncounted"]
    assert not any("usage" in page for page in pages.values())


def test_an_unnamed_trace_says_how_to_name_it_and_is_offered_to_no_monitor(site, lacking, visitor):
    page = text_of(visitor().get(f"{site.home}/trace?id={lacking.unnamed_id}"))
    assert f"No monitor judges it. Remedy for OpenTelemetry: {NAME_REMEDY}" in page
    assert "Add to monitor" not in page


class BrokenDiagnosis(grpc.aio.UnaryUnaryClientInterceptor):
    def __init__(self, fault):
        self.fault = fault

    async def intercept_unary_unary(self, continuation, details, request):
        if b"DiagnosisService" not in details.method:
            return await continuation(details, request)
        if self.fault == "stalls":
            await asyncio.Event().wait()
        return await continuation(details._replace(method=details.method + b"Gone"), request)


@pytest.mark.parametrize("fault", ["fails", "stalls"])
def test_a_page_loads_when_the_diagnosis_does_not(site, visitor, fault):
    settings = Settings(grpc_port=site.stack.grpc_port)
    cookies = dict(visitor().cookies)

    async def read(*paths):
        async with AsyncExitStack() as stack:
            channels = {
                name: await stack.enter_async_context(
                    open_channel(settings, name, BrokenDiagnosis(fault))
                )
                for name in SERVICES
            }
            gateway = httpx.ASGITransport(build_app(Services(channels)))
            async with httpx.AsyncClient(transport=gateway, cookies=cookies) as browser:
                return await asyncio.gather(*(browser.get(site.home + path) for path in paths))

    paths = ["/analytics?tab=agents", "/trace?id=silent", "/monitors/new/gaps?agent=quiet"]
    agents, trace, gaps = map(text_of, asyncio.run(read(*paths)))
    assert "quiet 4 0%" in agents
    assert "The traces could not be checked." in agents
    assert "Nothing that the user or the agent said was recorded." in trace
    assert "Remedy" not in trace + gaps


def test_cards_are_marked_apart_from_the_boards_own_updates(blank_page, site):
    page = blank_page
    asked = []
    page.on("request", lambda request: request.url.endswith("/gaps") and asked.append(request))
    sign_in(page, site.stack, site.key)
    marks = page.locator(".card [data-slot]")
    expected = ["", "", "No text in 25%", "Default name", "Unnamed traces"]
    expect(marks).to_have_text(expected)

    page.get_by_label("Agent").select_option("quiet")
    expect(marks).to_have_text(["No text in 25%"])
    page.get_by_label("Agent").select_option("")
    expect(marks).to_have_text(expected)
    assert len(asked) == 1
    with page.expect_request("**/gaps"):
        page.clock.fast_forward(61_000)


def test_a_new_monitor_is_warned_once_its_agent_is_chosen(page, site):
    gaps, agent = page.locator("#gaps"), page.get_by_label("Agent").first
    page.goto(f"{site.home}/monitors/new?agent=quiet")
    expect(gaps).to_contain_text("No text in 25% of traces.")
    expect(gaps).not_to_contain_text("usage")
    agent.fill("uncounted")
    expect(gaps).to_be_empty()
    agent.fill("<b>helpdesk</b>")
    expect(gaps).to_contain_text("No trace is named “<b>helpdesk</b>”, but some name no agent.")
    agent.fill("")
    expect(gaps).to_contain_text("Some traces name no agent.")
