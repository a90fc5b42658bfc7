import json

import numpy as np
import pytest

from hke_jax import InputError, Screen, Study, Tree, VirtualParticipant, export_study
from hke_jax.study.curation.intervals import from_items
from tests.scripted import node_of, scripted, tree_of

KINDS = ("check", "sort")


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


@pytest.mark.parametrize("size", [130, 3000])
@pytest.mark.parametrize("share", [0.3, 0.8, 0.95, 0.99])
def test_the_interval_from_single_items_holds_the_truth(size, share):
    rng, truth = np.random.default_rng(0), round(share * size)
    draws = np.unique(rng.hypergeometric(truth, size - truth, 100, 4000), return_counts=True)
    found = np.array([from_items(right, 100 - right, 0, size) for right in draws[0]])
    holds = (found[:, 1] <= truth / size) & (truth / size <= found[:, 2])
    assert np.average(holds, weights=draws[1]) >= 0.945 and np.ptp(found[:, 1:], axis=1).max() < 0.21
    assert from_items(7, 2, 1, 10) == (7 / 9, 0.7, 0.8)


def named(folder, groups, concepts, seed=0):
    """A study whose model would scramble these named groups, if it learned any answer."""
    size, rng = len(concepts), np.random.default_rng(seed)
    trees = tree_of(size, *groups.values()), tree_of(size, *rng.permutation(size).reshape(2, -1))
    strategy = scripted(lambda evidence: trees[bool(evidence.screens.size or len(evidence.labelled.item))])
    features = np.unique(concepts, return_inverse=True)[1][:, None] + rng.normal(0, 0.1, (size, 2))
    study = Study.create(folder, features, seed=seed, strategy=strategy._replace(reads_stated=True))
    for name, items in groups.items():
        study.name_node(node_of(study.tree(), items), name.strip("?"))
    return study


def audit(study, concepts, count, synonyms=()):
    """By someone who knows each item's concept, and accepts its name or a synonym."""
    screens, answers = study.ask_screens(count, kinds=KINDS, audit=True), []
    for screen in screens:
        truths = concepts[list(screen.items)].tolist()
        if screen.kind == "check":
            concept = max(truths[: screen.examples], key=truths[: screen.examples].count)
            answers.append([at for at, truth in enumerate(truths) if truth != concept])
        else:
            pairs = zip(truths, screen.offers, strict=True)
            answers.append([own if (truth, own[0]) in synonyms else truth for truth, (own, *_) in pairs])
    study.tell_screens(screens, answers)
    return screens


def test_an_item_that_the_audit_has_corrected_is_no_example(tmp_path):
    concepts = np.repeat(["cat", "dog"], 20)
    study = named(tmp_path, {"cat": range(20), "dog": range(20, 40)}, concepts)
    wrong = study.curated().typical_first(np.arange(20))[:3]
    concepts[wrong] = "owl"
    assert {screen.kind for screen in audit(study, concepts, 4)} == {"sort"}
    [pair] = study.ask_screens(1, kinds=KINDS, audit=True)
    assert pair.examples == 3 and set(pair.items).isdisjoint(wrong)

    [first] = study.ask_screens(1, audit=True)
    study.tell_screens([first], [[0]])
    later = study.ask_screens(20, audit=True)
    assert all(first.items[0] not in screen.items[: screen.examples] for screen in later)
    assert any(first.items[1] in screen.items[: screen.examples] for screen in later)


def test_it_finds_wrong_items_wrong_names_missing_names_and_splits_and_changes_nothing_else(tmp_path):
    groups = {"cat": range(300), "dog": range(300, 500), "hound": range(500, 600), "eel": range(600, 700)}
    groups |= {"?": range(700, 760), "owl": range(760, 1000)}
    held = 0
    for seed in range(6):
        concepts = np.repeat(["cat", "dog", "fox", "hen", "owl"], [300, 300, 100, 60, 240])
        concepts[np.random.default_rng(seed).choice(300, 20, replace=False)] = "owl"
        study = named(tmp_path / str(seed), groups, concepts, seed)
        study.ask_screens(1)  # The model learns the names.
        before, corrected, updates = study.labels(), set(), study.model("").state
        for count in (4, 10):
            for screen in audit(study, concepts, count, [("dog", "hound")]):
                if screen.kind == "check":
                    corrected |= set(screen.items)
                else:
                    corrected |= {item for item in screen.items if before[item] != (concepts[item],)}
        study.ask_screens(1)  # Looking at a screen is no answer.
        after, (value, low, high, *_) = study.labels(), study.accuracy()
        assert {item for item in range(1000) if before[item] != after[item]} <= corrected
        assert study.model("").state == updates
        assert study.audits.latest(study.curated()).twins == [(("dog",), ("hound",))] and high - low < 20
        held += low <= 100 - 2 - 10 - 10 - 6 <= high
    assert held >= 5

    nodes = {name: node for node, name in study.node_names().items()}
    study.merge_nodes([nodes["dog"], nodes["hound"]])
    assert 5 < study.accuracy().value - value < 15
    study.tell_screens([Screen("triplet", (0, 1, 2))], [[]])
    assert len(study.model("").evidence.labelled.item) >= 100


@pytest.mark.parametrize(
    ("edit", "holds"),
    [
        (lambda study: study.move_items(range(4), 2), True),
        (lambda study: study.move_items(range(9), 2), False),
        (lambda study: study.name_node(1, "lion"), False),
        (lambda study: study.merge_nodes([1, 2]), False),
    ],
)
def test_an_audit_speaks_only_while_the_labels_are_as_it_measured_them(tmp_path, edit, holds):
    concepts = np.repeat(["cat", "dog"], 200)
    study = named(tmp_path / "study", {"cat": range(200), "dog": range(200, 400)}, concepts)
    audit(study, concepts, 3)
    before, statement = study.accuracy(), edit(study)
    export_study(study, tmp_path / "out")
    exported = json.loads((tmp_path / "out/tree.json").read_text())["accuracy"]
    assert ("100% of the items have the right label" in (tmp_path / "out/about.txt").read_text()) == holds
    if holds:
        assert (
            study.accuracy()._asdict()
            == exported
            == (before._replace(low=pytest.approx(before.low - 1)))._asdict()
        )
    else:
        assert exported is None and np.isnan(study.accuracy().value) and not study.accuracy().screens
    study.take_back(statement)
    strategy, _ = study.strategy(), study.close()
    assert Study.open(study.workdir, strategy=strategy).accuracy() == before


def test_checks_alone_measure_the_leaves_until_the_model_changes_them(tmp_path):
    halves, pairs = tree_of(8, range(4), range(4, 8)), tree_of(8, *np.arange(8).reshape(4, 2))
    study = Study.create(tmp_path, 8, strategy=scripted(lambda seen: pairs if seen.screens.size else halves))
    assert np.isnan(study.accuracy().value) and study.accuracy()[1:] == (0, 100, 0, 0)
    for count in (3, 1):
        study.tell_screens(study.ask_screens(count, audit=True), [[3]] * count)
    study.name_node(1, "low")
    assert study.accuracy()[::3] == (75, 4) and study.accuracy("ann").screens == 0
    study.tell_screens([Screen("check", (0, 4), 1)], [[1]])
    assert study.accuracy().screens == 0
    study.tell_screens(study.ask_screens(2, audit=True), [[]] * 2)
    study.tell([0, 1, 7], 2)
    assert (study.accuracy().value, study.accuracy()[3:]) == (100, (2, 1))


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
