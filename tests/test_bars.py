import io
import os
import sys
import time

import pytest

from hke_jax import bars
from tests.waiting import eventually


@pytest.fixture
def stderr(monkeypatch):
    def capture(is_terminal):
        monkeypatch.setattr("sys.stderr", log := io.StringIO())
        log.isatty = lambda: is_terminal
        return log

    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr(bars, "_TICK_SECONDS", 0.01)
    return capture


def test_a_terminal_shows_a_clock_until_the_work_tells_how_far_it_is(stderr, monkeypatch):
    monkeypatch.setattr(bars, "_UNSEEN_SECONDS", 0.01)
    log = stderr(is_terminal=True)
    with bars.progress_bar(desc="Thinking"):
        eventually(lambda: "Thinking [00:0" in log.getvalue())
        bars.report_progress(3, 4)
        eventually(lambda: "3/4" in log.getvalue())
        assert ("Thinking", 3, 4) in bars.under_way()
    assert "Thinking" not in {step.what for step in bars.under_way()}


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_that_reports_no_size_shows_progress_too(monkeypatch):
    monkeypatch.setattr(bars, "_UNSEEN_SECONDS", 0.01)
    screen, terminal = os.openpty()
    os.set_blocking(screen, False)
    with os.fdopen(screen, "rb") as shown, os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr("sys.stderr", stderr)
        with bars.progress_bar(desc="Thinking"):
            eventually(lambda: b"Thinking [" in (shown.read() or b""))


def test_brief_work_shows_nothing_and_a_log_is_not_flooded(stderr, monkeypatch):
    monkeypatch.setattr(bars, "_UNSEEN_SECONDS", 100)
    log = stderr(is_terminal=True)
    assert not [
        step for _ in bars.progress_bar("ab", "Brief") for step in bars.under_way() if "Brief" in step
    ]
    assert not log.getvalue()
    monkeypatch.setattr(bars, "_UNSEEN_SECONDS", 0)
    log = stderr(is_terminal=False)
    for done, _ in enumerate(bars.progress_bar("ab", "Logged")):
        time.sleep(0.03)
        assert ("Logged", done, 2) in bars.under_way()
    assert not log.getvalue()
