"""Driving the page in headless Chromium."""

import contextlib
import os
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from hke_jax.ui.app import create_app

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@contextlib.contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs Chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@contextlib.contextmanager
def serving(service):
    """The page's address, on a server in this process."""
    server = make_server("127.0.0.1", 0, create_app(service, "secret"), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    try:
        yield f"http://127.0.0.1:{server.port}/?token=secret"
    finally:
        server.shutdown()


def shown_question(page):
    """Waits until the page takes an answer, and returns the question's id."""
    return page.locator(".questions[aria-busy=false]").get_attribute("data-question")


def shown_names(page):
    shown_question(page)
    return page.locator(".card img").evaluate_all("pictures => pictures.map(picture => picture.alt)")


def press(page, key):
    shown_question(page)
    page.keyboard.press(key)
    return shown_question(page)
