import numpy as np
import pytest

from hke_jax import Tree
from tests.scripted import groups_of, tree_of
from tests.trees import ancestors, lowest_common, members, random_tree

TREES = [random_tree(seed, nodes=12, size=15) for seed in range(5)]


@pytest.mark.parametrize("tree", TREES)
def test_queries_match_a_walk_up_the_parents(tree):
    nodes, values = range(12), np.arange(30.0).reshape(15, 2)
    for node in nodes:
        items = sorted(members(tree, node))
        assert tree.items_under(node).tolist() == items
        assert tree.sizes[node] == len(items)
        assert tree.totals(values)[node].tolist() == values[items].sum(axis=0).tolist()
        assert tree.depth[node] == len(ancestors(tree, node)) - 1
        assert tree.children[node] == [child for child in nodes if tree.parent[child] == node]
        assert tree.common_node(node, nodes).tolist() == [lowest_common(tree, node, other) for other in nodes]


@pytest.mark.parametrize("tree", TREES)
def test_compacting_keeps_each_group_once(tree):
    groups, compact = groups_of(tree) - {frozenset(), frozenset(range(15))}, tree.compact()
    assert groups_of(compact) == groups
    assert len(compact.parent) == 1 + len(groups)


def test_groups_nest_in_whatever_order_they_come_and_empty_ones_are_no_nodes():
    tree = tree_of(6, [1, 2], [], [0, 1, 2, 3], [5])
    assert (tree.parent.tolist(), tree.node_of_item.tolist()) == ([-1, 0, 1, 0], [1, 2, 2, 1, 0, 3])


def test_each_position_gets_the_depth_of_the_other_two():
    tree = tree_of(5, [0, 1, 2], [0, 1])
    assert tree.pair_depths(np.array([[0, 1, 2], [4, 2, 0]])).tolist() == [[1, 1, 2], [1, 0, 0]]


def test_a_dropped_node_dissolves_into_its_parent_and_the_root_stays():
    tree = Tree.of([-1, 0, 1, 1], [1, 2, 3], support=[1, 0.9, 0.8, 0.7], suggested=[0, 0, 0, 1])
    cut = tree.without(np.array([True, True, False, False]))
    assert (cut.parent.tolist(), cut.node_of_item.tolist()) == ([-1, 0, 0], [0, 1, 2])
    assert (cut.support.tolist(), cut.suggested.tolist()) == ([1, 0.8, 0.7], [False, False, True])


def test_the_outline():
    assert tree_of(4, [0, 1, 2], [0, 1], [3]).text(["", "pets", "cats", "van"]).splitlines() == [
        "4 items",
        "|-- 3 items  pets",
        "|   `-- 2 items  cats",
        "`-- 1 item  van",
    ]


@pytest.mark.parametrize(
    ("parent", "node_of_item", "culprit"),
    [
        ([], [], "parent"),
        ([0], [0], "parent"),
        ([-1, -1], [0], "parent"),
        ([-1, 2, 1], [0], "parent"),
        ([-1, 0], [2], "node_of_item"),
        ([-1, 0], [-1], "node_of_item"),
    ],
)
def test_what_is_no_tree_is_refused(parent, node_of_item, culprit):
    with pytest.raises(ValueError, match=f"`{culprit}`"):
        Tree.of(parent, node_of_item)
