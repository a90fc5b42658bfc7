import html
import re
import subprocess
import sys

import numpy as np
import pytest

from hke_jax import Study
from hke_jax.cli.main import main
from hke_jax.strategies.base import Status
from tests.browsing import chromium
from tests.scripted import tree_of
from tests.studies import DARK, LIGHT, name, picture_study, put, use_strategy


@pytest.fixture(autouse=True)
def fixed_tree(monkeypatch):
    use_strategy(monkeypatch)


def report(study, *flags):
    """The words of the page."""
    main(["report", f"--workdir={study.workdir}", *flags])
    page = (study.workdir / "report.html").read_text("utf-8")
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<.*?>", " ", page, flags=re.DOTALL)).split())


def test_it_tells_what_the_study_holds(tmp_path, monkeypatch):
    use_strategy(monkeypatch, status=lambda state, evidence: Status(0.07, True))
    with picture_study(tmp_path) as study:
        study.tell(study.ask(30), [2] * 24 + [0] * 6, source="simulated")
        study.tell([[0, 1, 4], [0, 1, 5]], [2, 2], source="imported")
        name(study, DARK, "dark")
        study.leave_out(7)
        words = report(study)
        assert "made with --nocurve" in report(study, "--nocurve")

    for phrase in (
        "Some of this study's answers are simulated",
        "Answers 32 Items 8 Groups 3 Items with a label 4",
        "at random 7% More answers are unlikely to change the tree Settled",
        "Left out: 1 item.",
        "all items 7 items dark 4 items · support 100% node 3 2 items · support 70% node 2 3 items",
        "7 answers, drawn at random, were held out",
        "was the answer in 80% of 30 forecasts. It expected 50%, and chance is 33%",
        "There is no forecast for 2 answers",
    ):
        assert phrase in words


@pytest.mark.parametrize("items", [3, np.ones((3, 2))])
def test_a_study_with_no_answers(tmp_path, monkeypatch, items):
    use_strategy(monkeypatch, lambda evidence: tree_of(3))
    with Study.create(tmp_path, items) as study:
        words = report(study)
    assert "There are no answers yet" in words and "No group has been found yet" in words
    assert "simulated" not in words and not re.search(r"\bnan\b", words)


def test_several_people_are_compared(tmp_path, monkeypatch):
    def tree(evidence):
        is_second = evidence.answers.triplets[:1].tolist() == [[4, 5, 0]]
        return tree_of(8, DARK) if is_second else tree_of(8, DARK, LIGHT)

    use_strategy(monkeypatch, tree)
    with picture_study(tmp_path) as study:
        put(study, "first", [4, 0, 1], [0], repeats=put(study, "first", [0, 1, 4], [2]))
        study.tell([4, 5, 0], 2, "second")
        name(study, LIGHT, "light", "first")
        words, own = report(study), report(study, "--participant=second")

    assert "The common tree" in words and "first 2 1 of 1 100%" in words and "second 1 no repeats" in words
    assert "first : light 3 items · no match for second" in words
    assert "second all items 8 items node 1 4 items hke_jax" in words
    assert "the answers of second" in own and "Answers 1 Items 8 Groups 1" in own and "People" not in own


def test_a_large_study_gives_a_small_page_that_keeps_its_names(tmp_path, monkeypatch):
    groups = np.array_split(np.arange(100_000), 300)
    use_strategy(monkeypatch, lambda evidence: tree_of(100_000, *groups))
    with Study.create(tmp_path, np.arange(100_000.0)[:, None] // 2500) as study:
        study.name_node(300, "smallest")
        words = report(study)
    assert "Of 300 groups, 99 are here" in words and "smallest 333 items" in words
    assert "1,000 items drawn at random from 100,000" in words
    assert (tmp_path / "report.html").stat().st_size < 500_000


def test_in_a_browser_it_needs_nothing_else_and_names_stay_text(tmp_path):
    names = ['"><b>.png', "50%.png", "<b>.png", "=1+1.png", "a#1.png", "x.png", "{{7*7}}.png", "Ø 猫.jpg"]
    with picture_study(tmp_path, names) as study:
        for person in ("<b>", "</style>"):
            study.tell(study.ask(15, person), [0] * 15, person)
        name(study, DARK, "<b>" + "long" * 40)
        report(study)

    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 360, "height": 700}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (study.workdir / "report.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.locator("b, script").count() == 0
        assert page.locator("#tree .named").inner_text() == "<b>" + "long" * 40
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for each in names:
            picture = page.get_by_role("img", name=each, exact=True).first
            assert "data:image/webp" in picture.evaluate("tile => getComputedStyle(tile).backgroundImage")


def test_it_writes_over_nothing_but_a_page(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["report", f"--workdir={tmp_path}", f"--out={tmp_path / 'study.sqlite'}"])
    assert "ends in .html" in capsys.readouterr().err


def test_help_imports_no_jax():
    script = """
import sys
from hke_jax.cli.main import main
for command in ("report", "export", "search", "embed"):
    main([command, "--help"])
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
