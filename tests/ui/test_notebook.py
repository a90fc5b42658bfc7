"""What the widget does when it is given nothing but a study."""

import contextlib
import shutil
import sys
import types

import pytest

from hke_jax import InputError, Study, answer_widget
from hke_jax.ui.answering.asking import resume


def about(widget):
    replies = []
    widget.send = lambda reply, buffers: replies.append(reply["result"])
    widget._handle_custom_msg({"name": "about", "arguments": {}}, [])
    return replies[0]["kind"], replies[0]["budget"]


@pytest.fixture
def colab(tmp_path, monkeypatch):
    """A stand-in for Colab's module, whose `drive.mount` makes the folder."""
    drive = types.SimpleNamespace(mount=lambda path: (tmp_path / "drive" / "MyDrive").mkdir(parents=True))
    drive.at_exit, drive.flush_and_unmount = [], lambda: None
    monkeypatch.setattr("atexit.register", drive.at_exit.append)
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    monkeypatch.setitem(sys.modules, "google.colab.drive", drive)
    monkeypatch.setattr("hke_jax.ui.snapshots._DRIVE", tmp_path / "drive")
    return drive


def test_it_asks_what_hke_ask_asks_and_its_own_arguments_do_not_change_that(create):
    study = create()
    with contextlib.closing(answer_widget(study)) as widget:
        assert about(widget) == ("screens", None)
    resume(study, kind="anchored", budget=7)
    with contextlib.closing(answer_widget(study, budget=3)) as widget:
        assert about(widget) == ("anchored", 3)
    assert resume(study).budget == 7


def test_on_colab_answers_reach_the_drive(create, colab, tmp_path):
    with contextlib.closing(answer_widget(study := create())):
        study.tell([0, 1, 2], 2)
    [snapshot] = (tmp_path / "drive" / "MyDrive" / "hke_jax").iterdir()
    assert Study.open(snapshot).answers().tolist() == [[0, 1, 2]]


def test_the_drive_is_flushed_after_a_last_snapshot_when_the_kernel_ends(create, colab, tmp_path):
    flushed = []
    colab.flush_and_unmount = lambda: flushed.extend(Study.open(snapshot).answers().tolist())
    with contextlib.closing(answer_widget(study := create())):
        [snapshot] = (tmp_path / "drive" / "MyDrive" / "hke_jax").iterdir()
        study.tell([0, 1, 2], 2)
        first = colab.at_exit.index(colab.flush_and_unmount)
        for call in reversed(colab.at_exit[first : first + 2]):
            call()
    assert flushed == [[0, 1, 2]]


def test_a_snapshot_never_lands_where_drive_was(create, colab, tmp_path, caplog):
    with contextlib.closing(answer_widget(study := create())):
        shutil.rmtree(tmp_path / "drive")
        study.tell([0, 1, 2], 2)
    assert "Drive is not mounted" in caplog.text and not (tmp_path / "drive").exists()


def test_on_colab_without_a_drive_it_asks_only_when_told_to_keep_no_snapshots(create, colab):
    colab.mount, study = lambda path: 1 / 0, create()
    with pytest.raises(InputError, match="snapshots=False"):
        answer_widget(study)
    answer_widget(study, snapshots=False).close()
