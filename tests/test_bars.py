import io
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
