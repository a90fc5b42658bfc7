"""A short job in Firefox, which Playwright can drive only in a build of its own."""

import contextlib
import csv
import json
import subprocess

from marionette_driver.by import By
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from hke_jax import Screen
from hke_jax.ui.app import create_app
from tests.browsing import PATIENCE_MS, program, serving
from tests.ui.samples import CLASSES, FOLDERS, line_up, write_pictures
from tests.waiting import eventually


@contextlib.contextmanager
def firefox(folder):
    """It saves downloads in `folder`."""
    (profile := folder / "profile").mkdir()
    preferences = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
    }
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items())
    (profile / "user.js").write_text("\n".join(lines))
    command = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command) as process:
        try:
            port = profile / "MarionetteActivePort"
            browser = Marionette(port=int(eventually(lambda: port.exists() and port.read_text())))
            browser.start_session()
            browser.timeout.implicit = PATIENCE_MS / 1000
            yield browser
            browser.delete_session()
        finally:
            process.terminate()


def test_from_screens_to_downloaded_labels(start, grouped, tmp_path):
    screens = [Screen("triplet", (0, 1, 8)), Screen("check", (0, 1, 2, 3, 9, 4), 3)]
    study = line_up(grouped(write_pictures(tmp_path / "items")), *screens)
    with (
        serving(create_app(start(study, kind="screens", budget=2), "secret")) as url,
        firefox(tmp_path) as browser,
    ):

        def find(selector):
            return browser.find_element(By.CSS_SELECTOR, selector)

        def click(label):
            browser.find_element(By.XPATH, f"//button[text()='{label}']").click()

        def press(keys):
            browser.actions.sequence("key", "keyboard").send_keys(keys).perform()

        browser.navigate(url)
        for keys in ("3", f"2{Keys.ENTER}"):
            find(".questions[aria-busy=false] .card img")
            press(keys)
        click("See the tree")
        find(".tree[aria-busy=false] .node.proposed")
        press(f"n{Keys.ENTER * 3}")
        click("Download")
        click("labels.csv")
        labels = tmp_path / "labels.csv"
        text = eventually(lambda: labels.exists() and labels.read_text("utf-8-sig"))
    assert study.screen_answers() == (screens, [[2], [4]])
    assert [row["label"] for row in csv.DictReader(text.splitlines())] == [FOLDERS[each] for each in CLASSES]
