import dataclasses
import html
import re
import subprocess
import sys

import numpy as np
import pytest

from hke_jax import Screen, Status, Study
from hke_jax.cli.main import main
from hke_jax.core.lapses import RATES
from hke_jax.screens.answers import Answers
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


@pytest.mark.oldest
def test_it_tells_what_the_study_holds(tmp_path, monkeypatch):
    use_strategy(monkeypatch, status=lambda state, evidence: Status(0.07, True))
    with picture_study(tmp_path) as study:
        study.tell(study.ask(30), [2] * 24 + [0] * 6, source="simulated")
        study.tell([[0, 1, 4], [0, 1, 5]], [2, 2], source="imported")
        name(study, DARK, "dark")
        study.leave_out(7)
        words = report(study)
        assert "Learning curve" not in report(study, "--nocurve")

    for phrase in (
        "30 of these 32 answers are simulated",
        "Labels Items with a label 4 of 8 Accuracy Not audited",
        "Labels: 4 inferred.",
        "dark 4 The tree It has 3 groups",
        "at random 7% More answers are unlikely to change the tree Settled",
        "Left out: 1 item.",
        "all items 7 items dark 4 items node 3 2 items · support 70% node 2 3 items",
        "7 answers, drawn at random, were held out",
        "was the answer in 80% of 30 forecasts. It expected 50%, and chance is 33%",
        "There is no forecast for 2 answers",
    ):
        assert phrase in words


def test_an_inner_node_without_support_is_passed_over_unless_it_is_named(tmp_path, monkeypatch):
    tree = dataclasses.replace(
        tree_of(8, DARK, [0, 1], [2, 3], LIGHT), support=np.array([1, 0.001, 0.9, 0.9, 0.9])
    )
    use_strategy(monkeypatch, lambda evidence: tree)
    with picture_study(tmp_path) as study:
        study.tell([0, 1, 4], 2)
        words = report(study, "--nocurve")
        assert "It has 3 groups" in words and "support 0%" not in words and "node 1" not in words
        name(study, DARK, "dark")
        assert "It has 4 groups" in report(study, "--nocurve")


def test_with_no_answers_it_claims_nothing(tmp_path, monkeypatch):
    use_strategy(monkeypatch, status=lambda state, evidence: Status(0.07, True))
    with Study.create(tmp_path / "study", np.eye(8)) as study:
        blank = report(study)
        study.set_labels({0: ("dark",)})
        labelled = report(study)
    assert "There are no answers yet" in blank and "The study has 8 items" in blank
    assert not re.search(r"group|node|label|\d%", blank)
    assert "rest on statements" in labelled and "1 stated" in labelled and "Not audited" in labelled
    assert not re.search(r"(?i)support|settled|lapse|map|\d%", labelled)


def test_several_people_are_compared(tmp_path, monkeypatch):
    def tree(evidence):
        is_second = evidence.answers.triplets[:1].tolist() == [[4, 0, 5]]
        return tree_of(8, [*DARK, 4, 6]) if is_second else tree_of(8, DARK, LIGHT)

    use_strategy(monkeypatch, tree)
    with picture_study(tmp_path) as study:
        put(study, "first", [4, 0, 1], [0], repeats=put(study, "first", [0, 1, 4], [2]))
        study.tell([[4, 5, 0], [4, 6, 1], [5, 6, 2], [4, 5, 3]], [2] * 4, "first")
        study.tell([[4, 0, 5], [6, 1, 5], [4, 2, 5], [6, 3, 5], [4, 1, 5]], [2] * 5, "second")
        study.tell([0, 4, 7], 0, "third", source="model")
        study.exclude("third")
        name(study, LIGHT, "light", "first")
        words, own = report(study), report(study, "--participant=third")
        first, second, third = (f"{value:.2f}" for value in study.reliabilities().values())

    assert (
        f"first 6 {first} 1 of 1 100% second 5 {second} no repeats 0% third model-labelled excluded 1 {third}"
        in words
    )
    assert "1 person is excluded" in words and "Answers 11" in words and "from a program" not in words
    assert "first keeps these apart in light, of 3 items second puts them with these in node 1, of 6" in words
    assert re.search("second 1 group all items 8 items node 1 6 items hke_jax", words)
    assert "the answers of third" in own and "This person is excluded" in own and "People" not in own
    assert "All of these answers are model-labelled" in own and f"(chance) to 1 {third}" in own


def test_a_persons_tree_has_their_groups_and_the_lapse_rate_is_of_all_answers(tmp_path, monkeypatch):
    def tree(evidence):
        found = tree_of(8, range(7), DARK, LIGHT)
        return dataclasses.replace(found, support=np.array([1, 0, 0.9, 0.8]))

    def status(state, evidence):
        """A person who always takes the last of items 0, 1 and 4 never lapses, and another always does."""
        answers = evidence.answers
        is_wrong = np.bincount(answers.participant, answers.triplets[:, 2] != 4) > 0
        return Status(0.05, lapse_fits=1000 * np.outer(2 * is_wrong - 1, RATES))

    use_strategy(monkeypatch, tree, status=status)
    with picture_study(tmp_path) as study:
        for person, odd in (("ann", 2), ("bo", 2), ("cy", 0)):
            study.tell([[0, 1, 4]] * 2, [odd] * 2, person)
        words = report(study, "--nocurve")
    own = words.partition("Each one's tree")[2]
    assert "ann 2 groups all items 8 items node 2 4 items · support 90% node 3 3 items" in own
    assert "support 0%" not in own and "cy" not in own.split() and "given at random 34%" in words


def test_a_crowd_is_all_listed_and_few_models_are_learned(tmp_path, monkeypatch):
    sizes = []
    use_strategy(
        monkeypatch,
        update=lambda key, state, evidence: sizes.append(evidence.answers.size) or state + 1,
        status=lambda state, evidence: Status(
            lapse_fits=np.outer(np.ones(len(set(evidence.answers.participant))), RATES)
        ),
    )
    with Study.create(tmp_path, np.eye(8)) as study:
        rows = np.tile([0, 1, 4], (300, 1))
        study.ledger.record_imported(
            Answers.of(rows, participant=np.arange(300)), [f"p{n}" for n in range(300)]
        )
        words = report(study, "--nocurve")
    assert len(re.findall(r"p\d+ 1 (?:≥ )?0\.\d\d", words)) == 300 and words.count("1 ≥ 0.") == 288
    assert 12 < len(sizes) < 50  # Each of twelve people's own models is also cross-validated.


def test_it_says_when_it_replaces_anothers(tmp_path, capsys):
    def said(*flags):
        report(study, "--nocurve", *flags)
        return capsys.readouterr().out

    with Study.create(tmp_path / "birds", np.eye(8)) as study:
        study.tell([0, 1, 4], 2, "A & <b>")
        assert "It replaces" not in said() + said()
        assert "replaces the report of the common tree in the study 'birds'" in said("--participant=A & <b>")
        assert "It replaces" not in said("--participant=A & <b>")
        assert "replaces the report of the tree of 'A & <b>'" in said()


def test_a_large_and_deep_tree_is_all_there_in_a_small_page(tmp_path, monkeypatch):
    nested = [np.arange(first, 2000) for first in range(1, 301)]
    use_strategy(monkeypatch, lambda evidence: tree_of(2000, *nested))
    with Study.create(tmp_path, np.arange(2000.0)[:, None] // 50) as study:
        study.tell([0, 1, 4], 2)
        study.name_node(300, "smallest")
        words = report(study)
    assert all(f"node {node} " in words for node in range(1, 300)) and "smallest 1,700 items" in words
    assert "1,000 items drawn at random from 2,000" in words
    assert (tmp_path / "report.html").stat().st_size < 500_000


def test_texts_are_whole_on_a_phone_and_on_paper(tmp_path):
    texts = [f"{item} " + "word " * 150 + "x" * 90 + f" end{item}" for item in range(8)]
    with Study.create(tmp_path, texts, features=np.eye(8)) as study:
        study.tell_screens([Screen("check", (0, 1, 4), 1)], [[2]])
        name(study, DARK, "dark")
        report(study)

    with chromium() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.goto((study.workdir / "report.html").as_uri())
        assert page.locator("#labels .headline").bounding_box()["y"] < 400
        for media in ("screen", "print"):
            page.emulate_media(media=media)
            shown = page.locator(".words")
            assert shown.count() >= 2 and set(shown.all_inner_texts()) <= set(texts)
            assert shown.evaluate_all(
                "all => all.every(e => e.checkVisibility() && e.scrollWidth <= e.clientWidth"
                " && e.scrollHeight <= e.clientHeight)"
            )
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            page.evaluate("document.querySelector('details').open = false")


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
