import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.sites import PAGES, Site
from tests.support.browser import find_chromium, running_chromium, sign_in
from tests.support.shop import shared_shop

PATIENCE_MS = 30_000


@pytest.fixture
def site(sqlite_stack):
    return Site(sqlite_stack)


@pytest.fixture
def shop(sqlite_stack):
    """The session's filled project, only for reading, with the addresses of its pages."""
    ids = shared_shop(sqlite_stack)
    shop = Site(sqlite_stack, ids.project_id)
    shop.signal = f"/monitors/{ids.signal_id}"
    shop.behavior = f"/monitors/{ids.behavior_id}"
    shop.issue = f"/issues/{ids.issue_id}"
    shop.pages = [
        *PAGES,
        shop.issue,
        shop.behavior,
        f"{shop.behavior}/review",
        "/trace?id=refund-0&turn=2",
        "/trace?id=refund-0",
    ]
    return shop


@pytest.fixture
def visitor(site):
    """Makes HTTP clients that are signed in with a key, as a browser without scripts would be."""
    clients = []

    def signed_in(key=site.key):
        client = site.stack.client(None)
        clients.append(client)
        client.headers["X-CSRF-Token"] = _csrf_token(client)
        client.post("/ui/sign-in", headers={"Authorization": f"Bearer {key}"}).raise_for_status()
        client.headers["X-CSRF-Token"] = _csrf_token(client)
        return client

    yield signed_in
    for client in clients:
        client.close()


def _csrf_token(client):
    return re.search(r'name="csrf-token" content="(\w+)"', client.get("/ui/sign-in").text)[1]


# Playwright holds an event loop while it is open, which async tests of other modules cannot share.
@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture
def complaints():
    """The browser's console errors and warnings. A test that causes some removes them."""
    heard = []
    yield heard
    assert heard == []


@pytest.fixture
def blank_page(browser, site, complaints):
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        # Time passes as usual, and a test can skip to the page's next update.
        context.clock.install()
        page = context.new_page()
        page.on("console", lambda m: m.type in ("error", "warning") and complaints.append(m.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on(
            "request", lambda r: r.url.startswith("http://127.0.0.1:") or complaints.append(r.url)
        )
        yield page


@pytest.fixture
def page(blank_page, site):
    sign_in(blank_page, site.stack, site.key)
    return blank_page
