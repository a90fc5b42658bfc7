"""A short job in Firefox."""

import csv

from hke_jax import Screen
from hke_jax.ui.server.app import create_app
from tests.browsing import serving
from tests.ui.firefox import ENTER, firefox
from tests.ui.samples import CLASSES, FOLDERS, line_up, write_pictures
from tests.waiting import eventually


def test_from_screens_to_downloaded_labels(start, grouped, tmp_path):
    screens = [Screen("triplet", (0, 1, 8)), Screen("check", (0, 1, 2, 3, 9, 4), 3)]
    study = line_up(grouped(write_pictures(tmp_path / "items")), *screens)
    app = create_app(start(study, kind="screens", budget=2), "secret")
    with serving(app) as url, firefox(tmp_path) as browser:
        browser.goto(url)
        for keys in ("3", f"2{ENTER}"):
            browser.find(".questions[aria-busy=false] .card img")
            browser.press(keys)
        browser.find(".ending")
        browser.click("Tree")
        browser.find(".tree[aria-busy=false] .node.proposed")
        browser.press(f"n{ENTER * 3}")
        browser.click("Download")
        browser.click("labels.csv")
        labels = tmp_path / "labels.csv"
        text = eventually(lambda: labels.exists() and labels.read_text("utf-8-sig"))
    assert study.screen_answers() == (screens, [[2], [4]])
    assert [row["label"] for row in csv.DictReader(text.splitlines())] == [FOLDERS[each] for each in CLASSES]
