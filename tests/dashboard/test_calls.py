"""What pages ask of the services, seen from a gateway in the test's own process."""

from contextlib import asynccontextmanager

import httpx

from tests.dashboard.sites import text_of
from tests.support.ports import free_ports
from tracewatch.learning.v1.runs_pb2 import RUN_STATUS_RUNNING, ListRunsResponse
from tracewatch_common.settings import Settings
from tracewatch_gateway.app import build_app
from tracewatch_gateway.services import connect


@asynccontextmanager
async def browsing(site, signed_in, on_answer=lambda answer: None, **addresses):
    async with connect(Settings(grpc_port=site.stack.grpc_port, **addresses)) as services:
        call = services.call

        async def watched_call(*arguments):
            answer = await call(*arguments)
            on_answer(answer)
            return answer

        services.call = watched_call
        transport = httpx.ASGITransport(build_app(services))
        async with httpx.AsyncClient(transport=transport, cookies=signed_in.cookies) as browser:
            yield browser


async def test_a_board_of_50_cards_takes_five_calls(site, visitor):
    for number in range(50):
        site.add_monitor(f"Failures {number}", template="tool_failure")
    answers = []
    async with browsing(site, visitor(), answers.append) as browser:
        page = await browser.get(site.home)

    assert page.text.count('class="sparkline"') == 50
    assert len(answers) == 5


async def test_an_outage_costs_only_the_pages_that_need_the_service(shop, visitor):
    nobody = f"127.0.0.1:{free_ports(1)}"
    down = {"analytics_address": nobody, "learning_address": nobody}
    async with browsing(shop, visitor(shop.key), **down) as browser:
        for path, status, words in [
            ("", 200, "3 of 12 traces"),
            (shop.signal, 200, "Percent 25%"),
            (f"{shop.signal}?tab=runs", 200, "cannot be shown now The learning service"),
            ("/issues", 200, "Confirms only real refunds"),
            ("/traces", 503, "The analytics service is not available"),
            ("/analytics", 503, "Trying again"),
        ]:
            assert words in text_of(await browser.get(shop.home + path), status), path


async def test_a_run_in_progress_is_shown_and_cannot_be_started_again(shop, visitor):
    # A real run ends too soon to be caught every time.
    def add_running(answer):
        if isinstance(answer, ListRunsResponse):
            answer.runs.add(status=RUN_STATUS_RUNNING).started_at.GetCurrentTime()

    async with browsing(shop, visitor(shop.key), add_running) as browser:
        page = await browser.get(shop.home + shop.signal)

    assert "Recalibrating from your feedback, started just now" in text_of(page)
    assert '<button class="button" disabled' in page.text
    assert 'data-live="1"' in page.text
