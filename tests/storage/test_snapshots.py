import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath

import pytest

from hke_jax import InputError, Screen, Study, answer_widget
from hke_jax.storage import snapshots
from tests.waiting import eventually


@pytest.fixture
def study(tmp_path):
    study = Study.create(tmp_path / "study", 6)
    study.tell([0, 1, 2], 2)
    return study


def told(folder):
    with Study.open(folder) as study:
        return study.answers().tolist()


def test_a_restored_snapshot_goes_on_and_replaces_itself(study, tmp_path):
    drive = tmp_path / "My Drive #1?"
    study.snapshot(drive)
    restored = Study.open(shutil.copytree(drive, tmp_path / "restored"))
    restored.tell([3, 4, 5], 2)
    restored.snapshot(drive)
    assert told(drive) == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("own_answers", [0, 2])
@pytest.mark.parametrize("table", ["answers", "screen answers", "statements"])
def test_a_snapshot_never_replaces_what_this_study_lacks(study, tmp_path, table, own_answers):
    study.snapshot(drive := tmp_path / "drive")
    with Study.open(drive) as elsewhere:
        {
            "answers": lambda: elsewhere.tell([3, 4, 5], 2),
            "screen answers": lambda: elsewhere.tell_screens([Screen("check", [3, 4, 5], 1)], [[]]),
            "statements": lambda: elsewhere.leave_out(5),
        }[table]()
    for _ in range(own_answers):
        study.tell([1, 2, 3], 0)
    before = (drive / "study.sqlite").read_bytes()
    with pytest.raises(InputError, match=f"{table.split()[-1]} that this study lacks"):
        study.snapshot(drive)
    assert (drive / "study.sqlite").read_bytes() == before


def test_a_wrong_place_is_refused_by_name(study, tmp_path):
    Study.create(tmp_path / "other", 6)
    (tmp_path / "study.sqlite").write_text("no database")
    for folder, cause in [
        ("study", "own folder"),
        ("other", "another study"),
        (".", "Cannot read"),
        ("study.sqlite/below", "Cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            study.snapshot(tmp_path / folder)


def test_an_answer_need_not_wait_for_a_snapshot_and_is_in_it(study, tmp_path, monkeypatch):
    answers = [[3, 4, 5]]

    def pause(seconds):
        with ThreadPoolExecutor() as other_thread:
            while answers:
                other_thread.submit(study.tell, answers.pop(), 2).result(timeout=30)

    monkeypatch.setattr("hke_jax.storage.database._PAGES_AT_ONCE", 1)
    monkeypatch.setattr("hke_jax.storage.database.time.sleep", pause)
    study.copy_to(tmp_path / "drive")
    assert told(tmp_path / "drive") == [[0, 1, 2], [3, 4, 5]]


def test_the_widget_keeps_its_snapshot_up_to_date(study, tmp_path, monkeypatch):
    monkeypatch.setattr("hke_jax.ui.snapshots._SECONDS", 0.01)
    widget = answer_widget(study, snapshots=tmp_path / "drive")
    assert told(tmp_path / "drive") == [[0, 1, 2]]
    study.tell([3, 4, 5], 2)
    eventually(lambda: len(told(tmp_path / "drive")) == 2)
    study.tell([1, 4, 5], 2)
    widget.close()
    assert len(told(tmp_path / "drive")) == 3


def test_a_windows_network_path_is_an_address_that_sqlite_takes(study, tmp_path):
    assert snapshots._address(PureWindowsPath(r"\\nas\lab\a #1")) == "file:////nas/lab/a%20%231?immutable=1"
    assert snapshots._address(PureWindowsPath(r"C:\lab")) == "file:///C:/lab?immutable=1"
    # Elsewhere too a path may begin with two slashes, so its first folder can stand for the server.
    study.snapshot(folder := tmp_path / "50% of Ø?")
    address = snapshots._address(PureWindowsPath(f"/{folder}/study.sqlite"))
    assert sqlite3.connect(address, uri=True).execute("SELECT count(*) FROM answers").fetchall() == [(1,)]
