"""A collection that is larger than the part which the model learns on."""

import contextlib
import csv
import shutil

import numpy as np

from hke_jax import Screen, Study, VirtualParticipant, export_study, label_accuracy
from hke_jax.adapting.held_out import Verdict
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.strategy import Status
from hke_jax.report.search import search
from hke_jax.study.learning import outsiders as labelling
from hke_jax.ui.service import Service
from tests.scripted import scripted
from tests.waiting import eventually

SIZE, WORKING = 600, 128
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
    return study.learner.advance("").scope.item_of_row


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
    assert Study.open(tmp_path / "study", strategy=strategy()).labels() == before
    shutil.rmtree(tmp_path / "study" / "checkpoints")
    with Study.open(tmp_path / "study", strategy=strategy()) as study:
        assert item in members(study) and study.labels() == before


def test_a_reopened_study_goes_on_exactly_and_shows_its_labels_with_no_new_pass(tmp_path, monkeypatch):
    def round_of(study, number):
        sort(study, outsiders(study)[8 * number : 8 * number + 8])
        return members(study).tolist()

    with create(tmp_path / "unbroken") as study:
        unbroken = [round_of(study, number) for number in range(3)]
    with create(tmp_path / "broken") as study:
        assert [round_of(study, number) for number in range(2)] == unbroken[:2]
        labels = study.labels()
    monkeypatch.setattr(labelling.Outsiders, "tree", None)
    with Study.open(tmp_path / "broken", strategy=strategy()) as study:
        assert study.labels() == labels and study.model("").evidence.labelled.size == 16
        assert round_of(study, 2) == unbroken[2]


def test_neither_a_read_nor_an_audit_changes_the_members(tmp_path):
    found = []
    for reads in (False, True):
        with create(tmp_path / str(reads)) as study:
            for start in range(0, 24, 4):
                sort(study, np.arange(start, start + 4))
                if reads:
                    study.tree()
                if start % 8:
                    study.ask(1)
            found.append(members(study).tolist())
            model = study.model("")
            screens = study.ask_screens(2, kinds="sort", audit=True)
            study.tell_screens(
                screens, [[f"class {CLASSES[item]}" for item in each.items] for each in screens]
            )
            assert members(study).tolist() == found[-1] and study.model("").outsiders is model.outsiders
    assert found[0] == found[1]


def test_the_estimated_accuracy_is_that_of_all_the_items(tmp_path):
    learner = strategy()._replace(status=lambda *_: Status(accuracy=10, gain=5))
    with create(tmp_path, learner=learner) as study:
        sort(study, outsiders(study)[:40])
        status = study.status()
        assert np.isclose(status.accuracy, 100 * study.model("").tree.confidence.mean()) and np.isnan(
            status.gain
        )


def test_a_concept_that_the_sample_missed_is_drawn_in(tmp_path):
    classes = CLASSES.copy()
    classes[outsiders(create(tmp_path / "probe"))[::14]] = 5
    with create(tmp_path / "study", classes) as study:
        assert 5 not in classes[members(study)]
        for start in range(0, 24, 8):
            sort(study, members(study)[start : start + 8], classes)
        assert len(set(members(study))) == WORKING
        assert label_accuracy(study.tree().node_of_item, classes) == 100


def test_outsiders_go_to_the_suggested_halves_of_their_leaf(tmp_path):
    def tree(state, evidence):
        homes = evidence.items.features.argmax(axis=1)
        return Tree.of([-1, 0, 0, 1, 1, 2, 2], homes + 3, confidence=0.95, suggested=np.arange(7) > 2)

    with create(tmp_path, learner=strategy()._replace(tree=tree)) as study:
        assert label_accuracy(study.tree().node_of_item, CLASSES // 2) == 100
        assert label_accuracy(study.tree(suggestions=True).node_of_item, CLASSES) == 100


def test_a_few_outliers_are_a_leaf_only_once_somebody_speaks_of_them(tmp_path):
    learner = strategy(lambda classes, evidence: np.where(np.arange(WORKING) == 20, 7, classes))
    with create(tmp_path, learner=learner) as study:
        assert study.tree().is_leaf.sum() == 4 and label_accuracy(study.tree().node_of_item, CLASSES) == 100
        study.tell([members(study)[20:23]], [0])
        assert study.tree().is_leaf.sum() == 5


def test_a_pool_of_outsiders_is_asked_and_many_triplets_make_room(tmp_path):
    with create(tmp_path) as study:
        pool = outsiders(study)[:90].reshape(-1, 3)
        asked = study.ask(40, pool=pool)
        assert sorted(asked.ravel()) == sorted(pool.ravel())
        study.tell(asked, np.zeros(30, int))
        assert len(members(study)) == 2 * WORKING and study.model("").evidence.answers.size == 30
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


def test_pixels_serve_as_well_as_features(tmp_path):
    images = (features_of(CLASSES).clip(0, 10) * 25).astype(np.uint8).reshape(-1, 2, 4, 1)
    learner = strategy()._replace(prepare=lambda key, inputs: inputs._replace(features=inputs.vectors()))
    with Study.create(tmp_path, images, CONFIG | {"backbone": "pixels"}, strategy=learner) as study:
        assert len(members(study)) == WORKING and label_accuracy(study.tree().node_of_item, CLASSES) == 100


def test_a_trained_encoder_serves_the_members_and_the_outsiders(tmp_path, monkeypatch):
    def train(network, first, *_):
        return first, Verdict(1, 0)

    monkeypatch.setattr("hke_jax.adapting.training.train", train)
    learner = strategy()._replace(adapts=True)
    with create(tmp_path, learner=learner) as study:
        sort(study, np.arange(40))
        sort(study, np.arange(40, 80))
        assert study.adapt()
        scope, seen = study.model("").scope, study.model("").evidence.items.features
        assert np.array_equal(seen, scope.adaptation.features[scope.item_of_row])
        assert np.array_equal(np.flatnonzero(~scope.adaptation.is_fresh), np.arange(80))
        assert study.labels() == [(f"class {each}",) for each in CLASSES]
        assert np.array_equal(study.place(features_of(CLASSES)[:8]).node, study.tree().node_of_item[:8])
