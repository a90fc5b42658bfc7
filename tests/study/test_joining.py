"""Items that are added to the source of a running study."""

import contextlib

import numpy as np
import pytest

from hke_jax import Study
from hke_jax.encoders.backbones import Backbone
from hke_jax.ui.service import Service
from tests.picture_files import plain, write_folder
from tests.scripted import scripted, tree_of
from tests.waiting import eventually

PARITY = scripted(
    lambda evidence: tree_of(evidence.items.size, *(range(n, evidence.items.size, 2) for n in (0, 1)))
)


@pytest.fixture
def texts(tmp_path, monkeypatch):
    """A file of 200 texts, whose features say whether they hold the word "odd"."""

    def encode(texts):
        return np.array([["odd" in text, "even" in text] for text in texts], np.float32)

    backbone = Backbone("words", lambda items, item: items.text(item), encode, 1000)
    monkeypatch.setattr("hke_jax.encoders.backbones.backbone_of", lambda spec, trusted=None: backbone)
    add_texts(path := tmp_path / "texts.txt", range(200))
    return path


def add_texts(path, numbers):
    with path.open("a") as file:
        file.writelines(f"{'odd' if number % 2 else 'even'} {number}\n" for number in numbers)


@pytest.mark.parametrize(
    "ask",
    [
        lambda study: study.ask(8).ravel().tolist(),
        lambda study: study.ask(8, kind="anchored").ravel().tolist(),
        lambda study: [item for screen in study.ask_screens(8) for item in screen.items],
        lambda study: [item for screen in study.ask_screens(8, kinds="triplet") for item in screen.items],
    ],
)
def test_new_rows_join_take_labels_and_are_asked_about_first(tmp_path, texts, ask):
    study = Study.create(tmp_path / "study", texts, strategy=PARITY)
    study.name_node(1, "evens")
    study.tell([0, 2, 1], 2)
    ids = study.tree().id.tolist()
    add_texts(texts, range(200, 204))
    assert len(study.labels()) == 200
    assert set(ask(study)) >= {200, 201, 202, 203}
    assert study.labels()[200:] == [("evens",), ()] * 2 and study.tree().id.tolist() == ids


def test_a_new_file_reaches_the_page(tmp_path):
    folder = write_folder(tmp_path / "items", {f"{tone:03}.png": plain(tone) for tone in range(60)})
    study = Study.create(tmp_path / "study", folder, {"backbone": "pixels"}, strategy=PARITY)
    with contextlib.closing(Service(study)) as service:
        service.call("screen", {"person": "ann"})
        (folder / "new.png").write_bytes(plain(200))
        eventually(lambda: "new.png" in str(service.call("news", {"person": "ann"})["upcoming"]))
        assert eventually(lambda: service.call("tree", {"owner": ""})["tree"])["nodes"][0]["size"] == 61
