"""A collection that is larger than the part which the model learns on."""

import contextlib
import csv
import shutil

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, VirtualParticipant, export_study, label_accuracy
from hke_jax.hierarchy.tree import Tree
from hke_jax.report.search import search
from hke_jax.storage import items as stored
from hke_jax.study.learning import proxies
from hke_jax.ui.service import Service
from tests.scripted import scripted
from tests.waiting import eventually

SIZE, WORKING = 600, 64
CLASSES = np.arange(SIZE) % 4
CONFIG = {"working_set": WORKING}


def features_of(classes):
    return (8 * np.eye(8)[classes] + np.random.default_rng(0).normal(size=(len(classes), 8))).astype("f")


def strategy(leaf=lambda classes, evidence: classes):
    """It reads each item's class off its features."""

    def tree(evidence):
        leaves = leaf(evidence.items.features.argmax(axis=1), evidence)
        return Tree.of([-1] + [0] * 8, leaves + 1, confidence=0.95).compact()

    return scripted(tree)._replace(redrawn=lambda state, like: state, reads_stated=True)


def create(folder, classes=CLASSES, learner=None):
    return Study.create(folder, features_of(classes), CONFIG, strategy=learner or strategy())


def members(study):
    return study.learner.advance("").item_of_row


def outsiders(study):
    return np.setdiff1d(np.arange(len(study.item_names)), members(study))


def sort(study, items, classes=CLASSES):
    study.tell_screens([Screen("sort", items)], [[f"class {each}" for each in classes[items]]])


def test_every_item_is_placed_searched_moved_audited_exported_and_reopened(tmp_path):
    with create(tmp_path / "study") as study:
        assert len(members(study)) == WORKING
        assert np.isin(study.ask(20), members(study)).all()
        sort(study, members(study)[:24])
        assert study.labels() == [(f"class {each}",) for each in CLASSES]
        assert np.all(study.tree().confidence > 0.5) and np.isfinite(study.embed()).all()

        item, other = outsiders(study)[[0, 1]].tolist()
        found = [each.item for each in search(study, study.curated(), str(item), 20)]
        assert set(CLASSES[found]) == {CLASSES[item]}

        before = study.labels()
        target = np.flatnonzero(CLASSES[item] != CLASSES)[0]
        study.move_item(item, study.tree().node_of_item[target])
        assert item in members(study) and other not in members(study)
        before[item] = before[target]
        assert study.labels() == before

        audited = [each.items for each in study.ask_screens(4, kinds="sort", audit=True)]
        assert np.isin(np.concatenate(audited), outsiders(study)).mean() > 0.5

        export_study(study, tmp_path / "out")
        with (tmp_path / "out" / "labels.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert [(row["label"],) for row in rows] == before
        assert all(row["status"] == "placed" and float(row["confidence"]) > 0 for row in rows)
        with pytest.raises(InputError, match="working_set"):
            study.adapt()
    assert Study.open(tmp_path / "study", strategy=strategy()).labels() == before
    shutil.rmtree(tmp_path / "study" / "checkpoints")
    with Study.open(tmp_path / "study", strategy=strategy()) as study:
        assert item in members(study) and study.labels() == before


def test_a_reopened_study_goes_on_exactly_and_labels_nothing_again(tmp_path, monkeypatch):
    with create(tmp_path / "first") as study:
        for start in (0, 8):
            sort(study, outsiders(study)[start : start + 8])
        kept, embeddings = members(study), study.embed()
    monkeypatch.setattr(proxies, "classified", None)
    with Study.open(tmp_path / "first", strategy=strategy()) as study:
        assert np.array_equal(members(study), kept) and np.array_equal(study.embed(), embeddings)
        assert study.model("").evidence.labelled.size == 16


def test_a_concept_that_the_sample_missed_is_drawn_in(tmp_path):
    classes = CLASSES.copy()
    classes[outsiders(create(tmp_path / "probe"))[::14]] = 5
    with create(tmp_path / "study", classes) as study:
        assert 5 not in classes[members(study)]
        for start in range(0, 24, 8):
            sort(study, members(study)[start : start + 8], classes)
        assert len(set(members(study))) == WORKING
        assert label_accuracy(study.tree().node_of_item, classes) == 100


def test_the_other_items_follow_a_split_with_no_new_pass(tmp_path, monkeypatch):
    learner = strategy(lambda classes, evidence: classes if evidence.answers.size > 1 else classes // 2)
    with create(tmp_path, learner=learner) as study:
        study.tell(question := study.ask(1), [0])
        assert len(members(study)) == WORKING and study.tree().is_leaf.sum() == 2
        monkeypatch.setattr(proxies, "classified", None)
        study.tell(question, [0])
        assert label_accuracy(study.tree().node_of_item, CLASSES) > 99


def test_a_pool_of_outsiders_is_asked_and_many_triplets_make_room(tmp_path):
    with create(tmp_path) as study:
        pool = outsiders(study)[:60].reshape(-1, 3)
        asked = study.ask(30, pool=pool)
        assert sorted(asked.ravel()) == sorted(pool.ravel())
        study.tell(asked, np.zeros(20, int))
        assert len(members(study)) == 2 * WORKING and study.model("").evidence.answers.size == 20
        study.tell(np.arange(SIZE).reshape(-1, 3), np.zeros(SIZE // 3, int))
        assert len(members(study)) == SIZE


def test_more_known_labels_than_fit_leave_room_and_all_hold(tmp_path):
    with create(tmp_path) as study:
        known = {item: (f"class {CLASSES[item]}",) for item in range(400)} | {599: ("rare",)}
        study.set_labels(known)
        assert 599 in members(study) and len(members(study)) == WORKING
        assert all(study.labels()[item] == known[item] for item in (0, 399, 599))


def test_the_page_shows_every_item(tmp_path):
    with create(tmp_path) as study, contextlib.closing(Service(study)) as service:
        tree = eventually(lambda: service.call("tree", {"owner": ""})["tree"])
        assert tree["nodes"][0]["size"] == SIZE and tree["progress"]["unread"] == 0
        listing = {"like": (item := int(outsiders(study)[0]))}
        found = service.call("items", {"owner": "", "version": tree["version"], "listing": listing})
        assert {each["node"] for each in found["items"]} == {study.tree().node_of_item[item]}


def test_the_default_model_labels_a_collection_from_its_working_set(tmp_path):
    participant, rng = VirtualParticipant([[0, 1], [2, 3]], CLASSES), np.random.default_rng(0)
    with Study.create(tmp_path, features_of(CLASSES), CONFIG) as study:
        first = members(study)
        for _ in range(4):
            screens = study.ask_screens(2, kinds=("triplet", "check", "sort"))
            study.tell_screens(screens, participant.answer_screens(screens, rng), source="simulated")
        assert not np.array_equal(members(study), first)
        assert label_accuracy(study.tree().node_of_item, CLASSES) > 90
        assert np.allclose(study.predict(outsiders(study)[None, :3]).sum(), 1)


def test_a_large_array_is_mapped_from_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_PART_BYTES", 1000)
    features = create(tmp_path).catalogue.items.features
    assert np.array_equal(features, features_of(CLASSES)) and not features.flags.owndata
