import itertools

import higra
import numpy as np
import pytest

from hke_jax import Tree, VirtualParticipant, class_purity, hierarchy_purity, node_accuracy, node_f1
from hke_jax.hierarchy.measures import scores
from tests.scripted import tree_of
from tests.trees import lowest_common, members, random_tree

ANIMALS = ["bird", "cat", "deer", "dog", "frog", "horse"]
CLASSES = np.repeat([*ANIMALS, "airplane", "automobile", "ship", "truck"], 100)
PERFECT = {"hierarchy_purity": 100, "class_purity": 100, "node_f1": 100}


def purity_pair_by_pair(found, groups):
    shares = []
    for group in groups:
        for pair in itertools.combinations(group, 2):
            common = members(found, lowest_common(found, *found.node_of_item[list(pair)]))
            shares.append(len(common & group) / len(common))
    return 100 * np.mean(shares)


@pytest.mark.parametrize("seed", range(5))
def test_measures_match_their_definitions(seed):
    found, truth = random_tree(seed, 9, 30).compact(), random_tree(seed + 5, 7, 30).compact()
    groups = [members(truth, node) for node in range(len(truth.parent))]
    leaves = [group for node, group in enumerate(groups) if node not in truth.parent]
    assert hierarchy_purity(found, truth) == pytest.approx(purity_pair_by_pair(found, groups[1:]))
    assert class_purity(found, truth) == pytest.approx(purity_pair_by_pair(found, leaves))
    for node, accuracy in enumerate(node_accuracy(found, truth)):
        own = members(found, node)
        match = max(groups, key=lambda group: len(own & group) / len(own | group))
        assert accuracy == pytest.approx(100 * len(own & match) / len(own))


@pytest.mark.parametrize("seed", range(5))
def test_class_purity_matches_higra(seed):
    found, classes = random_tree(seed, 12, 60).compact(), np.arange(60) % 4
    # higra numbers the items first and the root last.
    root = 60 + len(found.parent) - 1
    theirs = higra.Tree(root - np.r_[found.node_of_item, found.parent[:0:-1], 0])
    ours = class_purity(found, Tree.of([-1, 0, 0, 0, 0], classes + 1))
    assert ours == pytest.approx(100 * higra.dendrogram_purity(theirs, classes))


@pytest.mark.parametrize(
    ("participant", "groups", "expected"),
    [
        ("cifar10_p1", [range(600), range(600, 1000)], 77.84),
        ("cifar10_p2", [range(600), range(600, 1000)], 77.84),
        ("cifar10_p3", [range(600), range(600, 1000)], 80.56),
        ("cifar10_p1", [], 42.04),
        ("cifar10_p1", np.arange(1000).reshape(10, 100), 65.22),
    ],
)
def test_known_values_on_cifar10(participant, groups, expected):
    truth = VirtualParticipant(participant, CLASSES).tree
    assert round(hierarchy_purity(tree_of(1000, *groups), truth), 2) == expected


@pytest.mark.parametrize(
    ("groups", "matched"),
    [
        ([range(10), range(10, 20)], 2),
        ([range(9)], 1),
        ([range(8)], 0),
        ([range(11), range(10), range(9)], 1),
        ([], 0),
    ],
)
def test_node_f1_matches_one_to_one_from_a_jaccard_index_of_nine_tenths(groups, matched):
    truth = tree_of(20, range(10), range(10, 20))
    assert node_f1(tree_of(20, *groups), truth) == pytest.approx(200 * matched / (len(groups) + 2))


def test_only_node_f1_minds_extra_nodes():
    truth = tree_of(4, [0, 1], [2, 3])
    assert scores(truth, truth) == PERFECT
    assert scores(tree_of(4, [0, 1], [2, 3], [0], [1], [2], [3]), truth) == PERFECT | {"node_f1": 50}


@pytest.mark.parametrize("tree", [tree_of(3), tree_of(3, [0], [1], [2])], ids=["no nodes", "no pairs"])
def test_a_trivial_tree_matches_itself(tree):
    assert scores(tree, tree) == PERFECT


def test_trees_over_different_items_are_refused():
    with pytest.raises(ValueError, match="3 and 4 items"):
        hierarchy_purity(tree_of(3), tree_of(4))
