"""Driving the page in a headless browser."""

import contextlib
import os
import shutil
import socket
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from waitress import wasyncore

from hke_jax.ui.server.serving import make_server

PATIENCE_MS = 60_000
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


def program(*names):
    """The first of these that is on PATH. Outside CI, a test is skipped without one."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"needs {names[0]} on PATH")


@contextlib.contextmanager
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@contextlib.contextmanager
def serving(app, port=0):
    """The application's address, on a server in this process."""
    server = make_server(app, socket.create_server(("127.0.0.1", port)))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}/#token=secret"
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(server._map))
        thread.join()


def with_token(token):
    return {"X-Hke-Token": token}


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def shown_question(page):
    """Waits until the page takes an answer, and returns the question's id."""
    return page.locator(".questions[aria-busy=false]").get_attribute("data-question")


def shown_names(page):
    shown_question(page)
    return page.locator(".card img").evaluate_all("pictures => pictures.map(picture => picture.alt)")


def press(page, *keys):
    for key in keys:
        shown_question(page)
        page.keyboard.press(key)
    return shown_question(page)


def open_tree(page):
    """Waits until the tree has learned every answer, and its first items show."""
    button(page, "Tree").click()
    page.locator(".tree[aria-busy=false] .shelf[aria-busy=false]").wait_for(state="attached")


def download(page, name):
    with page.expect_download() as event:
        button(page, name).click()
    assert event.value.suggested_filename == name
    return event.value.path().read_bytes()
