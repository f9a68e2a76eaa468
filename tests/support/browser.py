"""The system's Chromium, kept from making any request of its own."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def running_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)


def sign_in(page, stack, key):
    """By a one-time link."""
    with stack.client(key) as api:
        page.goto(stack.url + api.post("/sign-in-links").json()["path"])
    page.wait_for_url("**/ui/projects/*")
