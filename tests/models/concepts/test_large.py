"""The parts of the model of concepts that serve only among many items."""

import types

import jax
import numpy as np
import pytest

from hke_jax import Screen, Study, VirtualParticipant, concept_model, label_accuracy
from hke_jax.core.geometry import unit_rows
from hke_jax.data.stated import Stated
from hke_jax.models import neighbours
from hke_jax.models.concepts import grouping, learning, prior, revising
from hke_jax.models.concepts.grain import finer_count
from hke_jax.models.concepts.observations import Checks, Labels, Triplets
from hke_jax.models.concepts.state import NOVEL
from hke_jax.models.strategy import Evidence
from hke_jax.screens.answers import Answers
from hke_jax.screens.evidence import Labelled
from hke_jax.screens.transcript import Told, Transcript

SIZE = 3072


def evidence_of(classes, labelled=(), checks=()):
    """The features' cut into `count` groups is one into equal runs of items."""
    items = types.SimpleNamespace(points=True, groups=lambda count: np.arange(SIZE) * count // SIZE)
    rows, none = np.array(labelled, int), np.zeros(len(labelled), int)
    told = (
        Told(
            number,
            0,
            "simulated",
            Screen("check", shown, 1),
            tuple(np.flatnonzero(classes[shown] != classes[shown[0]])),
        )
        for number, shown in enumerate(checks)
    )
    return Evidence(
        items,
        Answers.of([]),
        screens=Transcript.of(told, ["a"]).screens,
        stated=Stated.none(SIZE),
        labelled=Labelled(rows, 1 + classes[rows], none, none, none, none),
    )


@pytest.mark.parametrize(("concepts", "expected"), [(256, 256), (32, None), (16, None), (4, None)])
def test_labels_show_a_far_finer_cut_and_no_other(concepts, expected):
    classes, labelled = np.arange(SIZE) * concepts // SIZE, np.random.default_rng(0).permutation(SIZE)[:200]
    assert finer_count(evidence_of(classes, labelled), leaves=16, judged=0) == expected
    assert finer_count(evidence_of(classes, labelled), leaves=16, judged=3000) is None
    assert finer_count(evidence_of(classes, labelled[:10]), leaves=16, judged=0) is None


def test_checks_on_which_all_is_marked_show_a_finer_cut():
    checks = [192 * leaf + 12 * np.arange(9) for leaf in range(10)]
    assert finer_count(evidence_of(np.arange(SIZE) // 12, checks=checks), leaves=16, judged=0) == 256
    assert finer_count(evidence_of(np.arange(SIZE) // 192, checks=checks), leaves=16, judged=0) is None


def test_a_step_revises_what_is_open_and_all_the_rest_in_turn():
    size, rows = revising.MANY, np.arange(4000)
    home, name = np.arange(size) % 1000, np.arange(1280) * (np.arange(1280) != 7)
    probabilities = np.where(np.arange(size) == 9999, 0, 1)[:, None]
    beliefs = types.SimpleNamespace(
        home=home, origin=home, is_judged=np.arange(size) != 55, probabilities=probabilities
    )
    state = types.SimpleNamespace(beliefs=beliefs, leaves=types.SimpleNamespace(name=name), slots=1280)
    labels = Labels(rows[:, None], None, None, np.where(rows == 66, 1500, home[rows]), None, None)
    checks, triplets = (
        Checks(np.array([[8001, 8002, -1]]), *[None] * 4),
        Triplets(np.array([[1, 2, 8003]]), *[None] * 5),
    )
    turns = [revising.revised(checks, triplets, labels, state, size, turn) for turn in range(12)]
    for revised in turns:
        assert len(set(revised)) == 3072 and {8001, 8002, 8003, 55, 66, 7, 1007, 3999, 9999} <= set(revised)
    assert len(np.unique(turns)) == size


def test_a_model_that_revises_a_part_finds_concepts_finer_than_the_features_show(tmp_path, monkeypatch):
    for module in (revising, learning):
        monkeypatch.setattr(module, "MANY", 256)
    for name, value in {"_LEAST_REVISED": 128, "_LEAST_IN_TURN": 16, "_NEWEST": 16}.items():
        monkeypatch.setattr(revising, name, value)
    monkeypatch.setattr(learning, "_LARGE_SLOTS", (64,))
    monkeypatch.setattr(learning, "LARGE", learning.SOME)
    monkeypatch.setattr("hke_jax.models.concepts.grouping.Dendrogram._favoured", lambda self: 2)
    rng, classes = np.random.default_rng(0), np.arange(256) % 32
    features = (
        40 * np.eye(2, 34)[classes // 16] + 5 * np.eye(32, 34, 2)[classes] + rng.normal(0, 0.3, (256, 34))
    )
    participant = VirtualParticipant(list(range(32)), classes)
    with Study.create(tmp_path, features) as study:
        assert study.tree().is_leaf.sum() == 2
        # Labels of only half the concepts show the grain of all.
        shown = np.flatnonzero(classes % 2)[:32]
        study.tell_screens([Screen("sort", shown)], [[str(each) for each in classes[shown]]])
        assert label_accuracy(study.tree().node_of_item, classes) > 90
        for _ in range(4):
            screens = study.ask_screens(2, kinds="sort")
            study.tell_screens(screens, participant.answer_screens(screens, rng), source="simulated")
        assert label_accuracy(study.tree().node_of_item, classes) > 95
        model = study.learner.advance("")
        item = np.setdiff1d(np.arange(256), model.evidence.labelled.item)[0]
        study.tell_screens([Screen("sort", [item])], [["new"]])
        after = study.model("").state.concepts
        assert after.counts[2] == model.state.concepts.counts[2] + 1
        assert np.sum(after.model.beliefs.home == after.model.beliefs.home[item]) < 5


def test_a_study_of_many_items_asks_for_names_from_the_start(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    features = 5 * np.eye(16)[np.arange(256) % 16] + rng.normal(size=(256, 16))
    kinds = []
    for many in (257, 256):
        monkeypatch.setattr("hke_jax.models.concepts.asking.batch.MANY", many)
        with Study.create(tmp_path / str(many), features) as study:
            kinds.append({each.kind for each in study.ask_screens(2, kinds=["check", "sort"])})
    assert "check" in kinds[0] and kinds[1] == {"sort"}


def test_the_stand_in_for_the_regression_makes_items_seem_no_newer(monkeypatch):
    features = 4 * np.eye(20, 32)[np.arange(400) % 20] + np.random.default_rng(0).normal(size=(400, 32))
    state, novelty = concept_model.init(jax.random.key(0), features, capacity=64), []
    for most in (0, 768):
        monkeypatch.setattr(prior, "_MOST_REGRESSED", (most, most))
        logs, _ = prior.Prior.of(state, 0 * state.items.points[:1], None, np.arange(400))(state)
        novelty.append(np.exp(logs)[:, NOVEL].mean())
    assert 0.5 < novelty[0] / novelty[1] < 2


def test_near_repeats_among_many_items_are_not_each_a_leaf(monkeypatch):
    rng = np.random.default_rng(0)
    points = unit_rows(np.repeat(rng.normal(size=(250, 32)), 8, axis=0) + rng.normal(0, 1.1, (2000, 32)))
    near, counts = neighbours.nearest_others(points), []
    for many in (2001, 2000):
        monkeypatch.setattr(grouping, "MANY", many)
        counts.append(len(np.unique(grouping.Dendrogram(lambda: points, near, 4000).cut())))
    assert counts[0] > 200 and counts[1] == round(2.5 * 2000**0.5)
