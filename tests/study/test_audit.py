import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, Tree, VirtualParticipant
from tests.scripted import scripted, tree_of


def flawed_leaves(rng):
    """Leaves of very different sizes, most nearly pure and some badly mixed; and the true share."""
    sizes = np.r_[rng.integers(1, 40, 60), 200]
    leaf = np.repeat(np.arange(len(sizes)), sizes)
    is_wrong = rng.random(len(leaf)) < rng.choice([0.03, 0.45], len(sizes), p=[0.7, 0.3])[leaf]
    is_wrong[np.r_[0, np.cumsum(sizes)[:-1]]] = False
    confidence = np.where(is_wrong, 0.5, rng.uniform(0.3, 1, len(leaf)))
    confidence[np.r_[0, np.cumsum(sizes)[:-1]]] = 1
    classes = np.where(is_wrong, len(sizes) + np.arange(len(leaf)), leaf)
    return (
        Tree.of([-1] + [0] * len(sizes), leaf + 1, confidence=confidence),
        classes,
        100 * np.mean(~is_wrong),
    )


def test_a_hundred_screens_give_a_narrow_interval_that_holds_the_truth(tmp_path):
    held = 0
    for seed in range(20):
        tree, classes, truth = flawed_leaves(rng := np.random.default_rng(seed))
        expert = VirtualParticipant(np.unique(classes).tolist(), classes)
        study = Study.create(
            tmp_path / str(seed), len(classes), seed=seed, strategy=scripted(lambda _, tree=tree: tree)
        )
        screens = study.ask_screens(100, audit=True)
        study.tell_screens(screens, expert.answer_screens(screens, rng), "simulated", source="simulated")
        value, low, high, count, _ = study.accuracy()
        assert count == 100 and low < value < high <= low + 12
        held += low <= truth <= high
    assert held >= 18


def test_it_scores_the_labels_as_they_stood_and_only_the_latest_audit(tmp_path):
    halves, singles = tree_of(8, range(4), range(4, 8)), tree_of(8, *([item] for item in range(8)))
    study = Study.create(
        tmp_path, 8, strategy=scripted(lambda evidence: singles if evidence.screens.size == 4 else halves)
    )
    assert np.isnan(study.accuracy().value) and study.accuracy()[1:] == (0, 100, 0, 0)
    study.tell_screens(study.ask_screens(4, audit=True), [[3]] * 4)
    assert study.ask_screens(1, audit=True) == [] and study.accuracy().value == 75
    study.tell_screens([Screen("check", (0, 4), 1)], [[1]])
    assert study.accuracy()[3:] == (4, 1)
    study.tell_screens(study.ask_screens(2, audit=True), [[]] * 2)
    assert (study.accuracy().value, study.accuracy()[3:]) == (100, (2, 0))
    assert study.accuracy("ann").screens == 0


@pytest.mark.parametrize(
    ("between", "counted"),
    [
        (lambda study: study.name_node(1, "low"), 5),
        (lambda study: study.move_item(0, 2), 5),
        (lambda study: study.tell([0, 1, 399], 2), 5),
        (lambda study: study.tell([[0, 1, 399]] * 3, [2] * 3), 2),
        (lambda study: study.move_items(range(9), 2), 2),
        (lambda study: study.merge_nodes([1, 2]), 2),
    ],
)
def test_an_audit_outlasts_a_small_correction_but_not_a_large_one(tmp_path, between, counted):
    halves = tree_of(400, range(200), range(200, 400))
    study = Study.create(tmp_path, 400, strategy=scripted(lambda evidence: halves))
    study.tell_screens(study.ask_screens(3, audit=True), [[]] * 3)
    between(study)
    study.tell_screens(study.ask_screens(2, audit=True), [[]] * 2)
    assert study.accuracy().screens == counted


def test_an_audits_screens_are_kept_apart_from_the_others(tmp_path):
    strategy = scripted(lambda evidence: tree_of(8, range(4), range(4, 8)))
    with Study.create(tmp_path, 8, strategy=strategy) as study:
        study.ask_screens(3, audit=True), study.ask_screens(1, kinds="triplet")
    study = Study.open(tmp_path, strategy=strategy)
    assert [screen.kind for screen in study.ask_screens(1, audit=True) + study.ask_screens(3)] == [
        "check"
    ] + ["triplet"] * 3
    with pytest.raises(InputError, match="from all the items"):
        study.ask_screens(1, within=1, audit=True)
