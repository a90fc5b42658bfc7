"""A user's own backbone, and changing a study's."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

from hke_jax import Study
from hke_jax.cli.main import main
from hke_jax.config import Config
from hke_jax.encoders import language, sentence
from hke_jax.errors import InputError
from tests import tiny_models
from tests.own_code import forget, user_folder

TEXTS = ["a red cat", "a blue dog", "a car", "cat " * 32 + "dog " * 32]
MODULE = """
def lengths(texts): return [[len(text), 1] for text in texts]
def words(texts): return [[text.count(" "), 1, 0] for text in texts]
def short(texts): return [[1, 2]]
def broken(texts): return 1 / 0
def undefined(texts): return [[float("nan")] for text in texts]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    with user_folder(tmp_path, monkeypatch):
        Path("mine.py").write_text(MODULE)
        yield tmp_path


def features(study):
    with study:
        return study.catalogue.inputs()[1].features


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine:short", r"shape \(1, 2\) for 3 inputs"),
        ("mine:broken", r"ZeroDivisionError.*line 5 of mine\.py"),
        ("mine:undefined", "NaN"),
        ("mine:absent", "no 'absent'"),
    ],
)
def test_a_faulty_function_starts_no_study(name, message):
    with pytest.raises(InputError, match=message):
        Study.create("study", TEXTS, {"text_backbone": name})
    assert not list(Path().glob("study/*"))


def test_a_stored_function_runs_only_if_it_is_named_again(folder):
    first = features(Study.create("study", TEXTS, {"text_backbone": "mine:lengths"}))
    assert first[:, 0].tolist() == [*map(len, TEXTS)]
    forget(folder)
    for given in ((), "mine:words"):
        with pytest.raises(InputError, match=r"never makes code run.*--config\.text_backbone='mine:lengths'"):
            features(Study.open("study", backbone=given))
    with pytest.raises(InputError, match="never makes code run"):
        Study.open("study", config={"text_tokens": 5})
    assert "mine" not in sys.modules
    Path("mine.py").write_text(MODULE.replace("len(text)", "-len(text)"))
    assert features(Study.open("study", backbone="mine:lengths"))[0, 0] == -first[0, 0]


def test_a_study_changes_its_backbone_and_keeps_all_that_was_said():
    with Study.create("study", TEXTS, {"text_backbone": "mine:lengths", "strategy": "points"}) as study:
        study.tell([[0, 1, 2]], [2])
        study.set_labels({0: ["animal"]})
    for refused in ({"text_backbone": "mine:broken"}, {"backbone": "pixels"}, {"dimension": 3}):
        with pytest.raises(InputError):
            Study.open("study", backbone="mine:lengths", config=refused)
    assert features(Study.open("study", backbone="mine:lengths")).shape == (4, 2)
    Study.open("study", config={"text_backbone": "mine:words"}).close()
    with Study.open("study", backbone="mine:words") as study:
        assert (study.answers().tolist(), study.labels()[0]) == ([[0, 1, 2]], ("animal",))
        assert study.catalogue.inputs()[1].features.shape == (4, 3)


def test_hke_ask_changes_the_backbone_and_a_command_that_reads_does_not(monkeypatch, capsys):
    monkeypatch.setattr("hke_jax.ui.server.serving.serve", lambda *arguments: None)
    Study.create("study", TEXTS, {"text_backbone": "mine:lengths", "strategy": "points"}).close()
    with pytest.raises(SystemExit):
        main(["export", "--workdir=study", "--config.text_backbone=mine:words"])
    assert "has text_backbone='mine:lengths'" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["ask", "--workdir=study"])
    assert "never makes code run" in capsys.readouterr().err
    main(["ask", "--workdir=study", "--config.text_backbone=mine:words"])
    assert features(Study.open("study", backbone="mine:words")).shape == (4, 3)


def test_a_study_of_an_earlier_release_keeps_its_features_until_it_is_changed(folder):
    (folder / "model").mkdir()
    model = tiny_models.write_bert(folder / "model")
    with Study.create("study", TEXTS, {"text_backbone": model}) as study:
        new = ("text_prompt", "text_tokens", "audio_backbone", "video_frames")
        stored = {name: value for name, value in dataclasses.asdict(study.config).items() if name not in new}
        study.database.store_setting("config", stored)
        whole = study.catalogue.inputs()[1].features
    old = Study.open("study")
    assert (old.config.audio_backbone, old.config.video_frames) == ("none", 0)
    assert Config().resuming(old.config) == old.config
    np.testing.assert_allclose(features(old)[3], sentence.encode(model, ["cat " * 32])[0], atol=1e-5)
    np.testing.assert_array_equal(features(Study.open("study", config={"text_tokens": 0})), whole)


def test_the_model_for_the_language_is_chosen_once_and_stored(monkeypatch):
    monkeypatch.setattr(language, "MULTILINGUAL", model := tiny_models.write_bert(Path()))
    Path("texts.txt").write_text("Meine Karte ist weg.\nWo bleibt die Überweisung?\nIch möchte kündigen.\n")
    Study.create("study", "texts.txt").close()
    Path("texts.txt").write_text("".join(f"Where is my order number {n}?\n" for n in range(40)))
    with Study.open("study") as study:
        assert study.config.text_backbone == model
