import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import find_chromium, running_chromium, sign_in
from tests.support.waiting import eventually
from tracewatch_cli.demo.traces import AGENT, make_trace
from tracewatch_common.clock import utc_now

PATIENCE_MS = 30_000


class Site:
    """A fresh project in the running product, with an admin key of its own."""

    def __init__(self, stack):
        self.stack = stack
        self.api = stack.api
        self.project = stack.create_project()
        self.key = stack.create_key("admin", self.project)
        self.path = f"/projects/{self.project}"
        self.home = f"{stack.url}/ui{self.path}"

    def send(self, *traces):
        body = {"project_id": self.project, "traces": traces}
        assert self.api.post("/traces/ingest-batch", json=body).json()["rejected"] == []
        params = {"project_id": self.project, "otel_trace_id": traces[-1]["id"]}
        eventually(
            lambda: self.api.get("/traces/ingest-status", params=params).json()["status"] == "ready"
        )

    def send_support_traces(self, count):
        """The same conversations at every run, moved to the last day or so."""
        origin = utc_now().replace(2026, 1, 5, 0, 0, 0, 0)
        traces = [make_trace(origin + timedelta(minutes=n)) for n in range(count)]
        for n, trace in enumerate(traces):
            trace.update(
                started_at=(utc_now() - timedelta(minutes=10 + n)).isoformat(), ended_at=None
            )
        self.send(*traces)

    def add_monitor(self, name, agent_name=AGENT, **fields):
        body = {"name": name, "agent_name": agent_name, **fields}
        return self.api.post(f"{self.path}/monitors", json=body).raise_for_status().json()["id"]

    def read(self, path):
        return self.api.get(self.path + path).raise_for_status().json()


@pytest.fixture
def site(sqlite_stack):
    return Site(sqlite_stack)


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
